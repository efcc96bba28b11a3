"""What selecting and reranking return."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import accumulate, pairwise, repeat
from typing import NamedTuple, TypeVar

from betabucket._rows import Row, Rows
from betabucket.buckets import DEFAULT_SEGMENT, Bucket
from betabucket.v1 import bandit_service_pb2 as api
from betabucket.v1 import types_pb2 as types

Value = TypeVar("Value")


class Decision(NamedTuple):
    """One arm served once."""

    arm: str | None
    """None in the control group, and where no arm was eligible."""
    bucket: Bucket
    """None under `Features`, and in a fallback."""
    id: str | None
    """What `update` needs. None in a fallback, or where the store was down or the bandit full."""
    explored: bool
    """False in the control group, in a fallback, and for an assigned arm."""
    over_cap: bool = False
    """It broke `max_arm_share` for want of eligible arms."""
    fell_back: bool = False
    """The server did not answer, and `arm` is the caller's `fallback`."""
    probability: float | None = None
    """The chance that it had. None unless that was asked for, and in a fallback."""


@dataclass(frozen=True)
class Page:
    """The arms that the bandit put in one list. A reward for `page_id` measures the whole list."""

    decisions: list[Decision]
    page_id: str | None
    bucket: Bucket
    explored: bool
    fell_back: bool = field(default=False, kw_only=True)
    """The server did not answer, and the list is the caller's `fallback`."""

    @property
    def arms(self) -> list[str]:
        return [decision.arm for decision in self.decisions if decision.arm]

    @property
    def ids(self) -> list[str | None]:
        return [decision.id for decision in self.decisions]


@dataclass(frozen=True)
class RerankedPage(Page):
    """A list in its new order, with the position of each decision in it, from 1."""

    items: list[str]
    positions: list[int]


class _Batch(Rows[Row]):
    """The columns that every kind of batch has. Each is made on first use.

    `named_segments` are the request's, which the reply does not repeat.
    """

    fell_back = False

    def __init__(self, decisions: types.Decisions, named_segments: Sequence[str]) -> None:
        self._decisions = decisions
        self._named_segments = named_segments

    def __len__(self) -> int:
        return len(self._decisions.lengths or self._decisions.ids)

    @cached_property
    def buckets(self) -> list[Bucket]:
        if self._decisions.hash_buckets:
            return [*self._decisions.hash_buckets[:]]
        segments = (self._decisions.segments or self._named_segments)[:]
        return [segment or DEFAULT_SEGMENT for segment in segments] or [None] * len(self)

    @cached_property
    def explored(self) -> list[bool]:
        explored = [True] * len(self)
        for row in self._decisions.control_rows:
            explored[row] = False
        return explored

    @cached_property
    def _arms(self) -> list[str | None]:
        return _none_for_empty(self._decisions.arms[:])

    @cached_property
    def _ids(self) -> list[str | None]:
        return _none_for_empty(self._decisions.ids[:])

    @cached_property
    def _over_cap(self) -> set[int]:
        return set(self._decisions.over_cap)

    def _decision(self, row: int, index: int) -> Decision:
        arm, id, over_cap = self._arms[index], self._ids[index], index in self._over_cap
        return Decision(arm, self.buckets[row], id, self.explored[row], over_cap, self.fell_back)


class DecisionBatch(_Batch[Decision]):
    """A decision for each row, as the columns `arms`, `ids`, `buckets` and `explored`."""

    @property
    def arms(self) -> list[str | None]:
        return self._arms

    @property
    def ids(self) -> list[str | None]:
        return self._ids

    @cached_property
    def probabilities(self) -> list[float] | None:
        """The chance that each decision had. None unless they were asked for."""
        return self._decisions.probabilities[:] or (None if len(self) else [])

    def _row(self, index: int) -> Decision:
        decision = self._decision(index, index)
        if self.probabilities is None:
            return decision
        return decision._replace(probability=self.probabilities[index])

    def __iter__(self) -> Iterator[Decision]:
        over_cap = map(self._over_cap.__contains__, range(len(self)))
        columns = self._arms, self.buckets, self._ids, self.explored, over_cap
        rows = zip(*columns, repeat(False), self.probabilities or repeat(None))
        return map(partial(tuple.__new__, Decision), rows)  # `Decision._make` takes twice as long


class _Pages(_Batch[Row]):
    @cached_property
    def arms(self) -> list[list[str]]:
        return self._by_row(self._decisions.arms[:])

    @cached_property
    def ids(self) -> list[list[str | None]]:
        return self._by_row(self._ids)

    @cached_property
    def page_ids(self) -> list[str | None]:
        return _none_for_empty(self._decisions.page_ids[:])

    @cached_property
    def _starts(self) -> list[int]:
        return list(accumulate(self._decisions.lengths[:], initial=0))

    def _by_row(self, values: list[Value]) -> list[list[Value]]:
        return [values[start:stop] for start, stop in pairwise(self._starts)]

    def _page(self, row: int) -> Page:
        decisions = [self._decision(row, index) for index in range(*self._starts[row : row + 2])]
        return Page(
            decisions,
            self.page_ids[row],
            self.buckets[row],
            self.explored[row],
            fell_back=self.fell_back,
        )


class PageBatch(_Pages[Page]):
    """A page for each row. `arms` and `ids` hold a list for each, and `page_ids` an id."""

    @classmethod
    def fallback(cls, arms: list[list[str]]) -> "PageBatch":
        pages = cls(_unanswered(arms), ())
        pages.fell_back = True
        return pages

    def _row(self, index: int) -> Page:
        return self._page(index)


class RerankedBatch(_Pages[RerankedPage]):
    """A reranked page for each row. It has the columns of a `PageBatch`, and `items`."""

    def __init__(
        self,
        reply: api.RerankBatchResponse,
        named_segments: Sequence[str],
        ranked: list[list[str]],
        *,
        replaces: bool,
    ) -> None:
        super().__init__(reply.decisions, named_segments)
        self._ranked = ranked
        self._positions = reply.positions[:]
        self._replaces = replaces

    @classmethod
    def fallback(cls, items: list[list[str]]) -> "RerankedBatch":
        reply = api.RerankBatchResponse(decisions=_unanswered([[] for _ in items]))
        pages = cls(reply, (), items, replaces=False)
        pages.fell_back = True
        return pages

    @cached_property
    def positions(self) -> list[list[int]]:
        return self._by_row(self._positions)

    @cached_property
    def items(self) -> list[list[str]]:
        return list(map(self._reordered, self._ranked, self.arms, self.positions))

    def _reordered(self, ranked: list[str], arms: list[str], positions: list[int]) -> list[str]:
        items = list(ranked)
        for leaving in [ranked[position - 1] for position in positions] if self._replaces else arms:
            items.remove(leaving)
        for arm, position in zip(arms, positions, strict=True):
            items.insert(position - 1, arm)
        return items

    def _row(self, index: int) -> RerankedPage:
        page = vars(self._page(index))
        return RerankedPage(**page, items=self.items[index], positions=self.positions[index])


def _unanswered(lists: list[list[str]]) -> types.Decisions:
    """These lists with no ids, and none of them explored."""
    arms = [arm for row in lists for arm in row]
    return types.Decisions(
        arms=arms,
        ids=[""] * len(arms),
        lengths=map(len, lists),
        page_ids=[""] * len(lists),
        control_rows=range(len(lists)),
    )


def _none_for_empty(texts: list[str]) -> list[str | None]:
    return [*texts] if all(texts) else [text or None for text in texts]
