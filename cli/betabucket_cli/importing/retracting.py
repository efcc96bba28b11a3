"""A file of decisions that never happened."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from betabucket import Bandit, UpdateBatch, UpdateStatus
from betabucket_cli.importing.accounts import MEANINGS, Account, send_by_id
from betabucket_cli.tables.table import Table

_AN_ID = re.compile(r"'?[A-Za-z0-9_-]{40,}")


class Retraction(NamedTuple):
    position: int
    id: str


class Retracted(Account):
    job = noun = "retraction"
    meanings = MEANINGS | {
        UpdateStatus.DUPLICATE: "retracted before",
        UpdateStatus.LATE: "past update_horizon, so they still count",
    }


def retract_file(
    bandit: Bandit,
    table: Table,
    column: str,
    dry_run: bool,
    on_progress: Callable[[str, float], None],
) -> Account:
    def send(batch: list[Retraction]) -> UpdateBatch:
        return bandit.retract([each.id for each in batch])

    account, read = Retracted(0, table.unit), partial(_retractions, table, column)
    send_by_id(account, table, read, None if dry_run else send, on_progress)
    account.refuse_all_unknown(bandit.name, column)
    return account


def _retractions(table: Table, column: str) -> Iterator[Retraction]:
    """A bare list has no header, so what was read as one is its first id."""
    is_bare_list = len(table.columns) == 1 and _AN_ID.fullmatch(table.columns[0])
    if is_bare_list:
        yield Retraction(1, table.name(table.columns[0]))
    for (id,) in table.rows([0 if is_bare_list else table.column(column)]):
        yield Retraction(table.position, table.name(id).strip())
