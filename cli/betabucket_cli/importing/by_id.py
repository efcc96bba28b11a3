"""Rewards for the bandit's own decisions. Each counts once by its id, so a rerun is safe."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from betabucket import Bandit, UpdateStatus
from betabucket_cli.console import CommandError
from betabucket_cli.importing.options import ImportOptions
from betabucket_cli.importing.resuming import resumable
from betabucket_cli.importing.times import TimeReader
from betabucket_cli.tables.formats import open_table
from betabucket_cli.tables.numbers import NumberReader
from betabucket_cli.tables.table import Table
from betabucket_cli.wording import quoted
from betabucket_server.analysis.wording import counted

_ROWS_A_CALL = 10_000
_MEANINGS = {
    UpdateStatus.APPLIED: "",
    UpdateStatus.DUPLICATE: "counted before",
    UpdateStatus.LATE: "past update_horizon, or after the attribution window",
    UpdateStatus.UNKNOWN: "no id, not this bandit's, or of an arm or segment forgotten or reset",
    UpdateStatus.OVER_LIMIT: "no room for their cells; make some, and run this again",
}


class Reward(NamedTuple):
    position: int
    id: str
    reward: float
    occurred_at: float | None


@dataclass
class Account:
    """What became of a file's rows."""

    rows: int
    unit: str
    """What a position in the file counts: lines, or rows."""
    statuses: dict[UpdateStatus, int] = field(default_factory=lambda: dict.fromkeys(_MEANINGS, 0))
    first_positions: dict[UpdateStatus, int] = field(default_factory=dict)
    needs_times: bool = False

    def in_words(self, bandit: str, dry_run: bool) -> Iterator[str]:
        yield f"Read {counted(self.rows, 'reward')} for decisions of {bandit}."
        if dry_run:
            yield "Nothing was sent. Only the server can say which ids count."
            return
        for status, count in self.statuses.items():
            line = f"{count:>11,} {status.replace('_', ' ')}"
            if count and _MEANINGS[status]:
                first = f"{self.unit} {self.first_positions[status]}"
                yield f"{line}: {_MEANINGS[status]} (first at {first})"
            elif status != UpdateStatus.OVER_LIMIT:
                yield line
        if self.needs_times:
            yield "With no --time, a reward is taken to happen now. Give it, and run this again."


def import_rewards(
    bandit: Bandit, path: Path, options: ImportOptions, on_progress: Callable[[str, float], None]
) -> Account:
    table = open_table(path, options.named_columns, options.encoding)
    account = Account(0, table.unit)
    for batch in _batches(table, options):
        account.rows += len(batch)
        on_progress("Checking", table.progress)
    if options.dry_run:
        return account

    for batch in _batches(table, options):
        positions, ids, rewards, times = zip(*batch, strict=True)
        with resumable("import", "count no row twice"):
            sent = bandit.update_batch(ids, rewards, occurred_at=times if options.time else None)
        for status, count in sent.counts.items():
            account.statuses[status] += count
            account.first_positions.setdefault(status, positions[sent.statuses.index(status)])
        on_progress("Sending", table.progress)

    if account.rows and account.statuses[UpdateStatus.UNKNOWN] == account.rows:
        raise CommandError(
            f"{bandit.name} knows none of the ids in column {quoted(options.id)}; check that "
            "they are this bandit's decision ids, whole and in their own case"
        )
    if account.statuses[UpdateStatus.LATE] and options.time is None:
        settings = bandit.info().settings
        account.needs_times = bool(settings.attribution_window) and settings.silence == "failure"
    return account


def _batches(table: Table, options: ImportOptions) -> Iterator[list[Reward]]:
    rewards = _rewards(table, options)
    while batch := list(islice(rewards, _ROWS_A_CALL)):
        yield batch


def _rewards(table: Table, options: ImportOptions) -> Iterator[Reward]:
    columns = [table.column(name) for name in options.named_columns]
    table.refuse_repeated(columns, among=columns)
    numbers = NumberReader(table, options.decimal)
    read_time = None if options.time is None else TimeReader(table, columns[-1])
    for id, reward, *rest in table.rows(columns):
        yield Reward(
            table.position,
            table.name(id).strip(),
            numbers.within(reward, columns[1], 0, 1, "a reward from 0 to 1"),
            read_time(rest[-1]) if read_time else None,
        )
