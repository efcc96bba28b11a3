"""The tables that `export` writes and `import` knows: of cells, or of features' common values."""

from datetime import UTC, datetime

from betabucket import Analysis, Bandit, Features, Hashed
from betabucket_cli.tables.table import Columns, Table

_ALWAYS = ("bucket", "arm", "trials", "successes", "pending", "alpha", "beta")
_OF_VALUES = ("feature", "value", "arm", "probability_best")
_ESTIMATES = ("rate", "low", "high", "probability_best", "expected_loss", "alpha", "beta")
VALUE_SUMS = ("total_value", "valued", "value_squares")
_OF_WORTH = ("mean_value", "value_per_trial", "value_low", "value_high")
_SOURCE = "exported_from"
ARM_STATE = "arm_state"


def export_columns(bandit: Bandit) -> tuple[Columns, int]:
    """Return the table, and how many common values there was no room for."""
    if not isinstance(bandit.buckets, Features):
        return _cell_columns(bandit), 0
    analysis = bandit.analysis()
    left_out = sum(each.common_values - each.judged_values for each in analysis.features)
    source = [identity_of(bandit)] * len(analysis.cells)
    return _value_columns(analysis) | {_SOURCE: (str, source)}, left_out


def _value_columns(analysis: Analysis) -> Columns:
    cells, by_label = analysis.cells.columns, {each.bucket: each for each in analysis.buckets}
    values = [by_label[label] for label in cells["bucket"].tolist()]
    importances: dict[str | None, float] = {f.name: f.importance for f in analysis.features}
    return {
        "feature": (str, [each.feature for each in values]),
        "value": (str, [each.value for each in values]),
        "arm": (str, cells["arm"].tolist()),
        **{name: (float, cells[name].tolist()) for name in _ESTIMATES},
        **{name: (float, cells[name].tolist()) for name in _OF_WORTH if name in cells},
        "value_trials": (int, [round(each.trials) for each in values]),
        "feature_importance": (float, [importances[each.feature] for each in values]),
    }


def _cell_columns(bandit: Bandit) -> Columns:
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
    if cells.valued.any():
        sums = zip(VALUE_SUMS, (cells.values, cells.valued, cells.value_squares), strict=True)
        columns |= {name: (float, column.tolist()) for name, column in sums}
    if isinstance(buckets, Hashed):
        columns["hashing"] = (str, [hashing_of(buckets)] * len(cells))
    states = {arm.name: str(arm.state) for arm in bandit.arms()}
    columns[ARM_STATE] = (str, [states.get(arm, "") for arm in cells.arms])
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


def is_export_of_values(table: Table) -> bool:
    return all(map(table.has, _OF_VALUES))


def is_export(table: Table) -> bool:
    return all(map(table.has, _ALWAYS))
