"""What every kind of log is made into: the table `logged`, and what else is known of it.

| column | |
| --- | --- |
| source | how the arm was chosen (`CHOOSERS`), `CONTROL`, or why the row is left out |
| arm, reward, probability | what was shown, what it earned, and the chance that it had |
| context | a number that is equal for rows whose rewards are predicted together |
| eligible | how many arms there were to choose among, where that is known |
| stated | under `column:` an arm, and under `chance:` a number |
| situation | under `bandit:`, a number that is equal for rows with one `Situation` |
| predicted, policy_predicted | the user's own predictions, if given |
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, cast

from duckdb import DuckDBPyConnection
from numpy.typing import NDArray

from betabucket import Bandit, Features, Hashed
from betabucket._wire.contexts import Context
from betabucket_cli.console import CommandError
from betabucket_cli.wording import quoted

CHOOSERS = {
    "file": "in the file",
    "bandit": "that the bandit chose",
    "assigned": "that were assigned by chance",
    "fixed": "that were assigned with no probability",
}
CONTROL = "control"
MOST_SITUATIONS = 100_000
"""They are held in memory."""

Kind = Literal["uniform", "arm", "column", "chance", "bandit"]


@dataclass(frozen=True)
class Policy:
    kind: Kind
    name: str = ""
    """Of the arm, the column or the bandit."""
    bandit: Bandit | None = None

    @classmethod
    def parse(cls, text: str) -> "Policy":
        kind, _, name = text.partition(":")
        if text != "uniform" and not (name and kind in ("arm", "column", "chance", "bandit")):
            forms = "uniform, arm:NAME, column:COLUMN, chance:COLUMN or bandit:NAME"
            raise CommandError(f"--policy: {quoted(text)} is not {forms}")
        return cls(cast(Kind, kind), name)

    def __str__(self) -> str:
        return f"{self.kind}:{self.name}" if self.name else self.kind

    @property
    def features(self) -> tuple[tuple[str, ...], tuple[str, ...]] | None:
        """The names and the numbers by which its bandit chooses, unless that has segments."""
        buckets = self.bandit and self.bandit.buckets
        if isinstance(buckets, Features):
            return buckets.names, buckets.numbers
        return (buckets.features, ()) if isinstance(buckets, Hashed) else None

    @property
    def feature_names(self) -> list[str]:
        return [name for names in self.features or () for name in names]


class Situation(NamedTuple):
    """All that a bandit's choice depends on."""

    key: int
    context: Context
    candidates: list[str] | None = None
    excluded: list[str] | None = None


@dataclass
class Log:
    situations: Callable[[], Iterable[Situation]]
    bandit: str | None = None
    """The bandit that learned from these rows, if the log is ours."""
    has_predictions: bool = False
    lost_outcomes: int = 0
    notes: list[str] = field(default_factory=list)


def too_many_situations() -> CommandError:
    return CommandError(
        f"the log has over {MOST_SITUATIONS:,} different contexts, and the bandit must be asked "
        "about each; give fewer rows or, for a server's log, --since"
    )


def append(database: DuckDBPyConnection, table: str, columns: Mapping[str, NDArray[Any]]) -> None:
    """Add columns of numbers to a table, which is made if it is new."""
    database.register("batch", dict(columns))
    database.execute(f"CREATE TABLE IF NOT EXISTS {table} AS FROM batch LIMIT 0")
    database.execute(f"INSERT INTO {table} FROM batch")
    database.unregister("batch")


def number_names(database: DuckDBPyConnection, table: str, names: Iterable[str]) -> None:
    """Make a table of each `name` and its `code`, from 0."""
    query = "SELECT unnest($1::VARCHAR[]) AS name, unnest(range(len($1))) AS code"
    database.execute(f"CREATE TABLE {table} AS {query}", [list(names)])
