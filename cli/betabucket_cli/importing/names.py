"""A row's context and arm, checked as the server would, so that an error can name the line."""

import operator
import re
from collections.abc import Callable, Collection
from functools import lru_cache, partial

import numpy as np

from betabucket import Buckets, Features, Hashed, Segments
from betabucket.buckets import DEFAULT_SEGMENT
from betabucket_cli.console import CommandError
from betabucket_cli.exporting.columns import hashing_of, is_export
from betabucket_cli.importing.layout import Layout
from betabucket_cli.importing.options import ImportOptions
from betabucket_cli.tables.names import TextReader
from betabucket_cli.tables.numbers import NumberReader
from betabucket_cli.tables.table import Row, Table
from betabucket_cli.wording import quoted, suggestion
from betabucket_server.model import limits
from betabucket_server.model.state.twins import segment_spelling, twin_problem, twins_among

_VALUES_REMEMBERED = 512  # of each feature
_FRACTION = re.compile(r"[0-9]+\.0*[1-9][0-9]*")


class NameReader:
    """Turns the values of a layout's context and arm into the names that they stand for."""

    def __init__(
        self,
        table: Table,
        layout: Layout,
        buckets: Buckets,
        known_arms: Collection[str],
        options: ImportOptions,
        numbers: NumberReader,
    ) -> None:
        self._table, self._layout, self._buckets = table, layout, buckets
        self._known_arms, self._options, self._numbers = known_arms, options, numbers
        self._texts = TextReader(table, options.missing or (), options.not_missing or ())
        self._is_export = is_export(table)
        numeric = buckets.numbers if isinstance(buckets, Features) else ()
        features = [
            lru_cache(_VALUES_REMEMBERED)(
                partial(self._number if name in numeric else self._feature, column=column)
            )
            for name, column in zip(layout.features, layout.context, strict=False)
        ]
        self._declared = dict.fromkeys((isinstance(buckets, Segments) and buckets.names) or ())
        readers: dict[str, Callable[[Row], Row]] = {
            "segment": self._segment,
            "features": lambda values: tuple(map(operator.call, features, values)),
            "hash bucket": self._hash_bucket,
        }
        self.context = readers[layout.kind]
        self.arms: dict[str, int] = {}
        """Each arm, and the line on which it first comes."""
        self.segments_may_have_twins = False
        self._first_respelled: tuple[str, CommandError] | None = None
        self._has_fractions = False

    @property
    def marks_read_as_names(self) -> list[tuple[str, str]]:
        """Each as a column's name and the text."""
        marks = sorted(self._texts.marks_read_as_names)
        return [(self._table.columns[column], text) for column, text in marks]

    @property
    def doubtful_segment(self) -> tuple[str, CommandError] | None:
        """The first open one such as 14.0, for which callers may pass 14, and the error to give.

        Clients refuse a fraction, so where a segment is 1.5 they pass text, and 2.0 is text too.
        """
        return None if self._has_fractions else self._first_respelled

    def arm(self, value: str) -> str:
        arm = self._name(value, self._layout.arm, self._known_arms)
        if not arm:
            raise self._table.error(
                "the arm is missing; name it, or remove the row", self._layout.arm
            )
        self.arms.setdefault(arm, self._table.position)
        if len(self.arms) > limits.ARMS:
            problem = f"a bandit holds up to {limits.ARMS:,} arms; is this the right column?"
            raise self._table.error(problem, self._layout.arm)
        return arm

    def _segment(self, values: Row) -> Row:
        assert isinstance(self._buckets, Segments)
        column = self._layout.context[0] if values else None
        named = "" if column is None else self._name(values[0], column, self._declared)
        segment = named or DEFAULT_SEGMENT
        self.segments_may_have_twins |= not segment.isascii()
        if self._declared and segment not in self._declared and not self._buckets.other:
            if not values:
                raise self._table.error("this bandit declares its segments; give --segment COLUMN")
            for twin in twins_among([segment], self._declared, segment_spelling).values():
                raise self._table.error(twin_problem(segment, twin), column)
            advice = suggestion(segment, self._declared)
            raise self._table.error(
                f"the bandit has no segment {quoted(segment)}; {advice}", column
            )
        return (segment,)

    def _feature(self, value: str, column: int) -> str:
        if isinstance(self._buckets, Features):
            self._texts.refuse_stray_spaces(value, column)
        return self._texts.name(value, column, self._options.features_as, "--features-as")

    def _number(self, value: str, column: int) -> str:
        """In single precision, as the bandit keeps it, so that re-saving a file changes nothing."""
        if value.strip() in self._texts.missing:
            value = ""
        number = float(np.float32(self._numbers.feature(value, column)))
        return f"{number + 0.0:.9g}"  # the sum makes -0 into 0

    def _hash_bucket(self, values: Row) -> Row:
        assert isinstance(self._buckets, Hashed)
        number, count = values[0].strip().removesuffix(".0"), self._buckets.count
        if values[1:] and self._table.name(values[1]) != (hashing := hashing_of(self._buckets)):
            problem = f"the file has {values[1]:.1000}, and this bandit has {hashing}"
            raise self._table.error(f"{problem}; import it into a bandit that hashes as it did")
        if not (number.isdecimal() and float(number) < count):
            raise self._table.error(
                f"{quoted(values[0])} is not a bucket from 0 to {count - 1}; this bandit is "
                "hashed, so give its buckets' numbers, or leave --segment out to read its features",
                self._layout.context[0],
            )
        return (str(int(float(number))),)

    def _name(self, value: str, column: int, known: Collection[str]) -> str:
        """A name that the bandit has, or that `export` wrote, is in no doubt."""
        self._texts.refuse_stray_spaces(value, column)
        if (name := self._table.name(value)) in known and name not in self._texts.missing:
            return name
        if self._is_export:
            name = self._texts.text(value, column)
        else:
            name = self._texts.name(value, column, self._options.names_as or "text")
            if self._options.names_as is None:
                self._look_for_respelling(name, column, known)
        if len(name.encode()) > limits.NAME_BYTES:
            problem = f"{quoted(name)} is too long; a name has up to {limits.NAME_BYTES} bytes"
            raise self._table.error(problem, column)
        return name

    def _look_for_respelling(self, name: str, column: int, known: Collection[str]) -> None:
        """Refuse 14.0 where the bandit has 14. Open segments are judged after the last row."""
        is_open_segment = column != self._layout.arm and not self._declared
        readings = self._texts.typed_readings(name, column)
        for typed in readings:
            if typed in known:
                raise self._texts.text_or_typed(name, typed, column, "--names-as")
            if is_open_segment and self._first_respelled is None:
                error = self._texts.text_or_typed(name, typed, column, "--names-as")
                self._first_respelled = name, error
        if is_open_segment and not readings and _FRACTION.fullmatch(name):
            self._has_fractions = True
