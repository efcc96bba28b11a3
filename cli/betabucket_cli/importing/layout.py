"""Which of a file's columns hold the context, the arm and the outcome."""

from dataclasses import dataclass
from typing import Literal

from betabucket import Buckets, Hashed
from betabucket_cli.console import CommandError
from betabucket_cli.exporting.columns import is_export
from betabucket_cli.importing.options import ImportOptions
from betabucket_cli.tables.table import Table
from betabucket_cli.wording import listed, quoted


@dataclass(frozen=True)
class Layout:
    """Columns, by number. `outcome` is a reward, or trials and successes."""

    kind: Literal["segment", "features", "hash bucket"]
    context: list[int]
    arm: int
    outcome: list[int]
    features_as: str | None = None

    @property
    def columns(self) -> list[int]:
        return [*self.context, self.arm, *self.outcome]


def find_layout(table: Table, options: ImportOptions, buckets: Buckets) -> Layout:
    arm, outcome = table.column(options.arm), list(map(table.column, _outcome(table, options)))
    segment = "bucket" if options.segment is None and is_export(table) else options.segment
    if not isinstance(buckets, Hashed):
        if options.segment is None and segment and table.has("hashing"):
            raise CommandError(
                f"{table.path} is from a hashed bandit, and this one has segments; to take the "
                "buckets' numbers for segments' names, give --segment bucket"
            )
        if segment is None and table.has("segment") and table.column("segment") != arm:
            segment = "segment"
        layout = Layout("segment", [] if segment is None else [table.column(segment)], arm, outcome)
    elif segment is None:
        layout = Layout("features", _features(table, buckets), arm, outcome, options.features_as)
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
    for column in (arm, *outcome):
        if layout.columns.count(column) > 1:
            name = quoted(table.columns[column])
            raise CommandError(f"column {name} is used twice; give each option its own column")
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


def _features(table: Table, buckets: Hashed) -> list[int]:
    if lacking := [name for name in buckets.features if not table.has(name)]:
        raise CommandError(
            f"{table.path} has no column for {listed(lacking)}, which this bandit hashes; name a "
            f"column after each feature (it has {listed(table.columns)})"
        )
    return list(map(table.column, buckets.features))
