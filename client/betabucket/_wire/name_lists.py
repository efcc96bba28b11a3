"""Lists of names: one for all rows, or one for each."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain, count
from typing import Any, TypeAlias

import numpy as np

from betabucket._wire import columns
from betabucket._wire.scalars import is_missing, unfit
from betabucket.v1 import types_pb2 as types

Names: TypeAlias = Iterable[str]
"""Some names. A bare str is one name."""

NamesByRow: TypeAlias = Names | Iterable[Names]
"""One list of names for all rows, or a list for each row."""


@dataclass(frozen=True)
class SharedList:
    names: list[str]
    names_in_rows = 0

    def write(self, message: types.NameLists, part: slice) -> None:
        message.SetInParent()  # an empty list means none, and an absent one all
        message.names.extend(self.names)


@dataclass(frozen=True)
class RowLists:
    lists: list[list[str]]

    @property
    def names_in_rows(self) -> int:
        return sum(map(len, self.lists))

    def write(self, message: types.NameLists, part: slice) -> None:
        lists = self.lists[part]
        message.lengths.extend(list(map(len, lists)))
        if len(lists) == 1:
            message.names.extend(lists[0])
            return
        # Rows mostly list the same names, which the server then reads and looks up once.
        places: dict[str, int] = defaultdict(count().__next__)
        indexes = np.fromiter(map(places.__getitem__, chain.from_iterable(lists)), "<u4")
        message.names.extend(list(places))
        columns.put_packed(message, "indexes", indexes)


def copied_by_row(given: NamesByRow, field: str, rows: int) -> list[list[str]]:
    found = name_lists(given, field, rows)
    return list(map(list, found.lists if isinstance(found, RowLists) else [found.names] * rows))


def name_lists(values: Any, field: str, rows: int) -> SharedList | RowLists:
    given = columns.as_list([values] if isinstance(values, str) else values, field)
    if not given or not (is_missing(given[0]) or is_row(given[0])):
        return SharedList(columns.name_list(given, field))
    columns.check_rows(given, field, rows)
    if set(map(type, given)) <= {list, tuple} and columns.all_text(chain.from_iterable(given)):
        return RowLists(given)
    return RowLists(columns.each(_row_list, given, field))


def is_row(value: object) -> bool:
    """Whether the first value of an argument is a row's own list, not part of a shared one."""
    return isinstance(value, Iterable) and not isinstance(value, str | bytes)


def _row_list(names: object, field: str) -> list[str]:
    if not is_missing(names):
        return columns.name_list(names, field)
    if field == "exclude":
        return []
    raise unfit(field, names, "a list of names; where one row has a list, all need one")
