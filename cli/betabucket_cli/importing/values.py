"""A row's value, and the sums that are made of it."""

from betabucket_cli.importing.outcomes import ONE_SUCCESS
from betabucket_cli.tables.numbers import NumberReader
from betabucket_cli.tables.table import Row, Table
from betabucket_server.model.limits import VALUE
from betabucket_server.service.learning.value_checks import assumed_squares

ONE_VALUE = 10**12
"""Values are summed in fixed point, as successes are, but in decimals, so that prices are exact."""


class ValueReader:
    """`columns` are the value's and, in an export, those of `valued` and `value_squares`."""

    def __init__(self, table: Table, columns: list[int], numbers: NumberReader) -> None:
        self._table, self._columns, self._numbers = table, columns, numbers

    def value(self, text: str, successes: float) -> float | None:
        """None where the cell is empty."""
        if self._numbers.is_missing(text):
            return None
        wanted = "a total from 0 to 1e15, with no currency; after a refund, give what is left"
        value = self._numbers.within(text, self._columns[0], 0, VALUE, wanted)
        if value and not successes:
            raise self._table.error("a value above 0 needs a reward above 0", self._columns[0])
        return value

    def field(self, texts: Row, successes: int) -> bytes:
        """The end of a line of `Totals`: the successes that have the value, it, and its square."""
        rewards = successes / ONE_SUCCESS
        if len(texts) > 1:
            wanted = "a number from 0 to the row's successes"
            rewards = self._numbers.within(texts[1], self._columns[1], 0, rewards, wanted)
        if (value := self.value(texts[0], rewards)) is None:
            return b"\t0\t0\t0"
        squares = assumed_squares(value, max(rewards, 1))
        if len(texts) > 1:
            wanted = "a sum of squares"
            squares = self._numbers.within(texts[2], self._columns[2], 0, VALUE**2, wanted)
        whole, part = divmod(value, 1)
        fixed = int(whole) * ONE_VALUE + round(part * ONE_VALUE)
        return b"\t%d\t%d\t%r" % (int(rewards * ONE_SUCCESS), fixed, squares)
