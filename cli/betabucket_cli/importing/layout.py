"""Which of a file's columns hold the context, the arm and the outcome."""

from dataclasses import dataclass, field, replace
from typing import Literal

from betabucket import Buckets, Features, Hashed, Segments
from betabucket_cli.console import CommandError
from betabucket_cli.exporting.columns import VALUE_SUMS, is_export, is_export_of_values
from betabucket_cli.importing.options import ImportOptions
from betabucket_cli.tables.table import Table
from betabucket_cli.wording import listed, quoted, suggestion


@dataclass(frozen=True)
class Layout:
    """Columns, by number. `outcome` is a reward, or trials and successes."""

    kind: Literal["segment", "features", "hash bucket"]
    context: list[int]
    arm: int
    outcome: list[int]
    features: list[str] = field(default_factory=list)
    """The feature that each column of `context` holds, where that is the kind."""
    time: int | None = None
    value: list[int] = field(default_factory=list)
    """None, one, or the three of an export."""

    @property
    def columns(self) -> list[int]:
        time = [] if self.time is None else [self.time]
        return [*self.context, self.arm, *self.outcome, *self.value, *time]


def features_wanted(options: ImportOptions, buckets: Buckets) -> list[str]:
    """The features that the file must have a column for."""
    without = options.without or []
    if not isinstance(buckets, Features):
        if without:
            raise CommandError("--without is for a bandit with Features, and this one has buckets")
        return [*buckets.features] if isinstance(buckets, Hashed) else []
    if options.segment is not None:
        raise CommandError("this bandit reads a column for each feature; leave --segment out")
    features = [*buckets.names, *buckets.numbers]
    for name in without:
        if name not in features:
            advice = suggestion(name, features)
            raise CommandError(f"--without: the bandit has no feature {quoted(name)}; {advice}")
    if set(without) == set(features):
        raise CommandError("--without leaves no feature to read; the file needs at least one")
    return [name for name in features if name not in without]


def find_layout(table: Table, options: ImportOptions, buckets: Buckets) -> Layout:
    if is_export_of_values(table):
        raise CommandError(
            f"{table.path} is an export of a bandit with Features. It holds estimates, in which "
            "each trial comes once for each feature, so it cannot be imported; to copy that "
            "bandit, use betabucket backup and betabucket restore"
        )
    if options.arm == ImportOptions.arm and not table.has(options.arm):
        raise CommandError(f"give --arm COLUMN; {table.path} has {listed(table.columns)}")
    arm, outcome = table.column(options.arm), list(map(table.column, _outcome(table, options)))
    segment = "bucket" if options.segment is None and is_export(table) else options.segment
    if isinstance(buckets, Segments):
        if options.segment is None and segment and table.has("hashing"):
            raise CommandError(
                f"{table.path} is from a hashed bandit, and this one has segments; to take the "
                "buckets' numbers for segments' names, give --segment bucket"
            )
        if segment is None:
            table.find_late_columns("segment")
        if segment is None and table.has("segment") and table.column("segment") != arm:
            segment = "segment"
        layout = Layout("segment", [] if segment is None else [table.column(segment)], arm, outcome)
    elif segment is None or isinstance(buckets, Features):
        features = features_wanted(options, buckets)
        context = _feature_columns(table, features, buckets)
        layout = Layout("features", context, arm, outcome, features)
    else:
        # An export's `hashing` column is read too, to check that its bucket numbers apply here.
        context = [table.column(segment)]
        if table.has("hashing"):
            context.append(table.column("hashing"))
        elif options.segment is None:
            raise CommandError(
                f"{table.path} does not say how its buckets were hashed; if they are this "
                "bandit's, give --segment bucket"
            )
        layout = Layout("hash bucket", context, arm, outcome)
    if options.time is not None:
        layout = replace(layout, time=table.column(options.time))
    if (
        is_export(table)
        and all(map(table.has, VALUE_SUMS))
        and options.value in (None, VALUE_SUMS[0])
    ):
        layout = replace(layout, value=list(map(table.column, VALUE_SUMS)))
    elif options.value is not None:
        layout = replace(layout, value=[table.column(options.value)])
    table.refuse_repeated([arm, *outcome, *layout.value], among=layout.columns)
    return layout


def _outcome(table: Table, options: ImportOptions) -> list[str]:
    named = [name for name in (options.reward, options.trials, options.successes) if name]
    usual = [names for names in (["reward"], ["trials", "successes"]) if all(map(table.has, names))]
    if not named and len(usual) != 1:
        raise CommandError(
            "give --reward COLUMN, or --trials COLUMN and --successes COLUMN; "
            f"{table.path} has {listed(table.columns)}"
        )
    return named or usual[0]


def _feature_columns(table: Table, features: list[str], buckets: Buckets) -> list[int]:
    if lacking := [name for name in features if not table.has(name)]:
        verb = "hashes" if isinstance(buckets, Hashed) else "learns from"
        otherwise = "" if isinstance(buckets, Hashed) else ", or give --without FEATURE"
        raise CommandError(
            f"{table.path} has no column for {listed(lacking)}, which this bandit {verb}; name a "
            f"column after each feature (it has {listed(table.columns)}){otherwise}"
        )
    return list(map(table.column, features))
