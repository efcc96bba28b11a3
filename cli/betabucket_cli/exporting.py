"""A bandit's cells as the table that `export` writes and `import` knows."""

from betabucket import Bandit, Hashed
from betabucket_cli.tables.table import Columns, Table

_ALWAYS = ("bucket", "arm", "trials", "successes", "pending", "alpha", "beta")


def export_columns(bandit: Bandit) -> Columns:
    cells, buckets = bandit.posteriors(), bandit.buckets
    columns: Columns = {
        "bucket": (int if isinstance(buckets, Hashed) else str, cells.buckets),
        "arm": (str, cells.arms),
        "trials": (int, cells.trials.tolist()),
        "successes": (float, cells.successes.tolist()),
        "pending": (int, cells.pending.tolist()),
        "alpha": (float, cells.alphas.tolist()),
        "beta": (float, cells.betas.tolist()),
        "mean": (float, (cells.alphas / (cells.alphas + cells.betas)).tolist()),
    }
    if isinstance(buckets, Hashed):
        columns["hashing"] = (str, [hashing_of(buckets)] * len(cells))
    return columns


def hashing_of(buckets: Hashed) -> str:
    """What a bucket's number means. An import checks that it means the same where it arrives."""
    return f"{buckets.count} buckets of {' + '.join(buckets.features)} with seed {buckets.seed}"


def is_export(table: Table) -> bool:
    return all(map(table.has, _ALWAYS))
