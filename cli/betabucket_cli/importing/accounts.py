"""Sends a file's rows by decision id, and accounts for each. A rerun is safe."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import ClassVar, Protocol, TypeVar

from betabucket import UpdateBatch, UpdateStatus
from betabucket_cli.console import CommandError
from betabucket_cli.importing.resuming import resumable
from betabucket_cli.tables.table import Table
from betabucket_cli.wording import quoted
from betabucket_server.analysis.wording import counted

_ROWS_A_CALL = 10_000
MEANINGS = {
    UpdateStatus.APPLIED: "",
    UpdateStatus.DUPLICATE: "counted before",
    UpdateStatus.LATE: "past update_horizon, or after the attribution window",
    UpdateStatus.UNKNOWN: "no id, not this bandit's, retracted, or of what was forgotten or reset",
    UpdateStatus.OVER_LIMIT: "no room for their cells; make some, and run this again",
}


class Positioned(Protocol):
    @property
    def position(self) -> int: ...


Row = TypeVar("Row", bound=Positioned)


@dataclass
class Account:
    """What became of a file's rows."""

    job: ClassVar[str] = "import"
    noun: ClassVar[str] = "reward"
    meanings: ClassVar[dict[UpdateStatus, str]] = MEANINGS

    rows: int
    unit: str
    """What a position in the file counts: lines, or rows."""
    statuses: dict[UpdateStatus, int] = field(default_factory=lambda: dict.fromkeys(MEANINGS, 0))
    first_positions: dict[UpdateStatus, int] = field(default_factory=dict)

    def in_words(self, bandit: str, dry_run: bool) -> Iterator[str]:
        yield f"Read {counted(self.rows, self.noun)} for decisions of {bandit}."
        if dry_run:
            yield "Nothing was sent. Only the server can say which ids count."
            return
        for status, count in self.statuses.items():
            line = f"{count:>11,} {status.replace('_', ' ')}"
            if count and self.meanings[status]:
                first = f"{self.unit} {self.first_positions[status]}"
                yield f"{line}: {self.meanings[status]} (first at {first})"
            elif status != UpdateStatus.OVER_LIMIT:
                yield line

    def refuse_all_unknown(self, bandit: str, column: str | None) -> None:
        if self.rows and self.statuses[UpdateStatus.UNKNOWN] == self.rows:
            raise CommandError(
                f"{bandit} knows none of the ids in column {quoted(column)}; check that "
                "they are this bandit's decision ids, whole and in their own case"
            )


def send_by_id(
    account: Account,
    table: Table,
    read: Callable[[], Iterator[Row]],
    send: Callable[[list[Row]], UpdateBatch] | None,
    on_progress: Callable[[str, float], None],
) -> None:
    """Check every row, and only then send any. With no `send`, it is a dry run."""
    for batch in _batches(read()):
        account.rows += len(batch)
        on_progress("Checking", table.progress)
    if send is None:
        return
    for batch in _batches(read()):
        with resumable(account.job, "count no row twice"):
            sent = send(batch)
        for status, count in sent.counts.items():
            account.statuses[status] += count
            account.first_positions.setdefault(status, batch[sent.statuses.index(status)].position)
        on_progress("Sending", table.progress)


def _batches(rows: Iterator[Row]) -> Iterator[list[Row]]:
    while batch := list(islice(rows, _ROWS_A_CALL)):
        yield batch
