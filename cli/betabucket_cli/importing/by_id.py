"""Rewards for the bandit's own decisions. Each counts once by its id, so a rerun is safe."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

from betabucket import Bandit, UpdateBatch, UpdateStatus
from betabucket_cli.importing.accounts import Account, send_by_id
from betabucket_cli.importing.options import ImportOptions
from betabucket_cli.importing.times import TimeReader
from betabucket_cli.importing.values import ValueReader
from betabucket_cli.tables.formats import open_table
from betabucket_cli.tables.numbers import NumberReader
from betabucket_cli.tables.table import Table


class Reward(NamedTuple):
    position: int
    id: str
    reward: float
    value: float | None
    occurred_at: float | None


@dataclass
class Rewarded(Account):
    needs_times: bool = False

    def in_words(self, bandit: str, dry_run: bool) -> Iterator[str]:
        yield from super().in_words(bandit, dry_run)
        if self.needs_times:
            yield "With no --time, a reward is taken to happen now. Give it, and run this again."


def import_rewards(
    bandit: Bandit, path: Path, options: ImportOptions, on_progress: Callable[[str, float], None]
) -> Account:
    def send(batch: list[Reward]) -> UpdateBatch:
        _, ids, rewards, values, times = zip(*batch, strict=True)
        return bandit.update_batch(
            ids,
            rewards,
            values=values if options.value else None,
            occurred_at=times if options.time else None,
        )

    table = open_table(path, options.named_columns, options.encoding)
    account, read = Rewarded(0, table.unit), partial(_rewards, table, options)
    send_by_id(account, table, read, None if options.dry_run else send, on_progress)
    account.refuse_all_unknown(bandit.name, options.id)
    if account.statuses[UpdateStatus.LATE] and options.time is None:
        settings = bandit.info().settings
        account.needs_times = bool(settings.attribution_window) and settings.silence == "failure"
    return account


def _rewards(table: Table, options: ImportOptions) -> Iterator[Reward]:
    columns = [table.column(name) for name in options.named_columns]
    table.refuse_repeated(columns, among=columns)
    numbers = NumberReader(table, options.decimal)
    read_time = None if options.time is None else TimeReader(table, columns[-1])
    read_value = None if options.value is None else ValueReader(table, columns[2:3], numbers).value
    for id, text, *rest in table.rows(columns):
        reward = numbers.within(text, columns[1], 0, 1, "a reward from 0 to 1")
        yield Reward(
            table.position,
            table.name(id).strip(),
            reward,
            read_value(rest[0], reward) if read_value else None,
            read_time(rest[-1]) if read_time else None,
        )
