"""A bandit's cells as the table that `export` writes and `import` knows."""

from datetime import UTC, datetime

from betabucket import Bandit, Hashed
from betabucket_cli.tables.table import Columns, Table

_ALWAYS = ("bucket", "arm", "trials", "successes", "pending", "alpha", "beta")
_SOURCE = "exported_from"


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
        _SOURCE: (str, [identity_of(bandit)] * len(cells)),
    }
    if isinstance(buckets, Hashed):
        columns["hashing"] = (str, [hashing_of(buckets)] * len(cells))
    return columns


def hashing_of(buckets: Hashed) -> str:
    """What a bucket's number means. An import checks that it means the same where it arrives."""
    return f"{buckets.count} buckets of {' + '.join(buckets.features)} with seed {buckets.seed}"


def identity_of(bandit: Bandit) -> str:
    """The same after a restore, and not for another bandit that is given the name later."""
    created = datetime.fromtimestamp(bandit.info().created_at, UTC)
    return f"{bandit.name} created {created.isoformat(timespec='milliseconds')}"


def sources_of(table: Table) -> set[str]:
    """The identities of the bandits whose exports these rows are."""
    if not (is_export(table) and table.has(_SOURCE)):
        return set()
    return {source.strip() for (source,) in table.rows([table.column(_SOURCE)])} - {""}


def is_export(table: Table) -> bool:
    return all(map(table.has, _ALWAYS))
