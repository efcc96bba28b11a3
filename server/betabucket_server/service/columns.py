"""A batch's columns as callers give them, by name, and how they become numbers."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, cast

import numpy as np

from betabucket_server.model import limits
from betabucket_server.model.arrays.types import NO_INTS, Array, Codes, Floats, Ints
from betabucket_server.model.buckets import DEFAULT_SEGMENT, Hashed
from betabucket_server.model.choosing.picking import Lists
from betabucket_server.model.errors import Invalid, quoted, require, require_length
from betabucket_server.model.state.arms import Arms, unknown_arm
from betabucket_server.model.state.bandit import Bandit
from betabucket_server.model.state.twins import twin_problem


@dataclass(slots=True)
class Contexts:
    """At most one kind of column. With none, no row has a context."""

    rows: int
    segments: Sequence[str] = ()
    features: dict[str, Sequence[str]] = field(default_factory=dict)
    hash_buckets: Ints | None = None
    numbers: dict[str, Floats] = field(default_factory=dict)  # features too


class Located(NamedTuple):
    """Each row's bucket: its number, -1 for a segment that is new, and its name if it has one."""

    numbers: Ints
    segments: Sequence[str] | None
    codes: Codes | None = None  # under `Features`, where every row's number is 0

    def distinct_numbers(self) -> Ints:
        """The numbers, with a negative one of its own for each new segment."""
        if self.segments is None:
            return self.numbers
        own = {name: -1 - row for row, name in enumerate(self.segments)}
        return np.where(self.numbers < 0, [own[name] for name in self.segments], self.numbers)


def locate(bandit: Bandit, contexts: Contexts, by_number: bool = False) -> Located:
    rule, rows = bandit.buckets, contexts.rows
    if bandit.segments is not None:
        if contexts.features or contexts.numbers or contexts.hash_buckets is not None:
            raise Invalid("contexts", "this bandit has segments; give a segment's name")
        return Located(*bandit.segments.resolve(contexts.segments or [DEFAULT_SEGMENT] * rows))
    if bandit.features is not None:
        if contexts.segments or contexts.hash_buckets is not None:
            named = ", ".join(bandit.features.sets.current.buckets.columns[:8])
            raise Invalid("contexts", f"this bandit has no buckets; give features such as {named}")
        codes = bandit.features.sets.codes(contexts.features, contexts.numbers, rows)
        return Located(np.zeros(rows, np.int64), None, codes)
    assert isinstance(rule, Hashed)
    for name in contexts.numbers:
        raise Invalid(f"features.{name}", "this bandit hashes its features; give it as text")
    if contexts.segments or (contexts.hash_buckets is not None and not by_number):
        raise Invalid("contexts", f"this bandit hashes features; give {', '.join(rule.features)}")
    if contexts.hash_buckets is None:
        return Located(rule.buckets(contexts.features, rows), None)
    text = f"there is no such bucket; they go from 0 to {rule.count - 1}"
    require("hash_buckets", contexts.hash_buckets < rule.count, text)
    return Located(contexts.hash_buckets, None)


def locate_question(bandit: Bandit, context: Contexts) -> Located:
    """As `locate`, for a reader. Part of a hashed context would hash to an unrelated bucket."""
    located, rule = locate(bandit, context, by_number=True), bandit.buckets
    hashed = rule.features if isinstance(rule, Hashed) and context.hash_buckets is None else ()
    if left_out := [name for name in hashed if name not in context.features]:
        raise Invalid(
            "context",
            f"a hash bucket depends on every feature, so give {', '.join(map(quoted, left_out))} "
            "too; None, or an empty value, means that one is missing",
        )
    return located


def unleased(bandit: Bandit, located: Located, now: float) -> Ints:
    """Return the rows whose segments must be written down before anything counts for them."""
    segments, numbers = bandit.segments, located.numbers
    if segments is None or not segments.open:
        return NO_INTS
    if bandit.settings.forget_after is not None and len(segments.table):
        return ((numbers < 0) | (segments.table["lease"][numbers] < now)).nonzero()[0]
    return (numbers < 0).nonzero()[0] if _any_negative(numbers) else NO_INTS


def _any_negative(numbers: Ints) -> bool:
    """For a few rows, `argmin` takes a fraction of the time of `min` or a comparison."""
    return len(numbers) > 0 and numbers.item(numbers.argmin()) < 0


@dataclass(slots=True)
class NameLists:
    """Lists end to end. With no lengths, there is one list, which all rows share."""

    field: str
    names: Sequence[str]
    lengths: Ints
    indexes: Ints | None = None  # If given, the lists are these places in `names`.

    @property
    def size(self) -> int:
        return len(self.names if self.indexes is None else self.indexes)

    def check_size(self, names: int, rows: int) -> None:
        limits.within(self.field, names, limits.LISTED_NAMES, "names", "send fewer rows", rows)

    def spread(self, by_name: Array) -> Array:
        """From a value for each of `names`, give one for each place in the lists."""
        if self.indexes is None:
            return by_name
        if self.indexes.max(initial=-1) >= len(self.names):
            raise Invalid(f"{self.field}.indexes", f"there are only {len(self.names)} names")
        return cast(Array, by_name[self.indexes])

    def numbered(self, arms: Arms, rows: int) -> Lists:
        numbers = arms.find(self.names)
        lists = Lists(self.spread(numbers), self._bounds(rows))
        if _any_negative(numbers) and (twins := arms.twins_of(self.names)):
            places = self.spread(np.array([name in twins for name in self.names])).nonzero()[0]
            problem = twin_problem(*next(iter(twins.items())))
            raise Invalid(self.field, problem, rows_holding(lists, places))
        return lists

    def _bounds(self, rows: int) -> Ints:
        if not len(self.lengths):
            return NO_INTS
        require_length(f"{self.field}.lengths", len(self.lengths), rows)
        bounds = np.concatenate([[0], np.cumsum(self.lengths)])
        if bounds[-1] != self.size:
            text = f"they add up to {bounds[-1]}, but there are {self.size} names"
            raise Invalid(f"{self.field}.lengths", text)
        return bounds

    def require_known(self, arms: Arms, lists: Lists) -> None:
        """Refuse names that were never arms. Callers may be slow to hear that one was forgotten."""
        if not (missing := lists.arms < 0).any():
            return
        if len(unknown := np.flatnonzero(missing & ~self.spread(arms.were_forgotten(self.names)))):
            name = self.names[self.spread(np.arange(len(self.names)))[unknown[0]]]
            raise unknown_arm(self.field, name, rows_holding(lists, unknown))


def rows_holding(lists: Lists, places: Ints) -> Ints:
    """Return the rows whose lists have these places. A shared list is no row's."""
    if not len(lists.bounds):
        return NO_INTS
    return np.unique(np.searchsorted(lists.bounds, places, side="right") - 1)


def check_rows(field: str, rows: int) -> None:
    limits.within(field, rows, limits.ROWS, "rows", "send smaller batches", rows)
