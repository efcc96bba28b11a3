"""Rewards for the bandit's own decisions. Each counts once by its id, so a rerun is safe."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

from betabucket import Bandit, UpdateBatch, UpdateStatus
from betabucket_cli.console import CommandError
from betabucket_cli.importing.accounts import Account, send_by_id
from betabucket_cli.importing.options import ImportOptions
from betabucket_cli.importing.times import TimeReader
from betabucket_cli.importing.values import ValueReader
from betabucket_cli.tables.formats import open_table
from betabucket_cli.tables.numbers import NumberReader
from betabucket_cli.tables.table import Table
from betabucket_server.analysis.wording import counted


class Reward(NamedTuple):
    position: int
    id: str
    reward: float
    value: float | None
    occurred_at: float | None


def import_rewards(
    bandit: Bandit, path: Path, options: ImportOptions, on_progress: Callable[[str, float], None]
) -> Account:
    late_rewards: list[int] = []  # their positions

    def send(batch: list[Reward]) -> UpdateBatch:
        _, ids, rewards, values, times = zip(*batch, strict=True)
        sent = bandit.update_batch(
            ids,
            rewards,
            values=values if options.value else None,
            occurred_at=times if options.time else None,
        )
        rows = zip(batch, sent.statuses, strict=True)
        late_rewards.extend(
            row.position for row, status in rows if row.reward and status == UpdateStatus.LATE
        )
        return sent

    table = open_table(path, options.named_columns, options.encoding)
    account, read = Account(0, table.unit), partial(_rewards, table, options)
    send_by_id(account, table, read, None if options.dry_run else send, on_progress)
    account.refuse_all_unknown(bandit.name, options.id)
    if late_rewards and options.time is None:
        settings = bandit.info().settings
        if settings.attribution_window and settings.silence == "failure":
            raise CommandError(
                f"{counted(len(late_rewards), 'reward')} above 0 came after the attribution window "
                f"and did not count (first at {table.unit} {late_rewards[0]}); the rest of the "
                "file was imported. With no --time a reward is taken to happen now, so give the "
                "column that says when each did, and run this again within update_horizon"
            )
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
