"""What a select asks for, in a form that is equal for all selects that one decision would suit."""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

from betabucket._wire import columns
from betabucket._wire.contexts import Context, features_of, segment_of
from betabucket._wire.name_lists import Names
from betabucket.buckets import Buckets, Segments

ContextKey: TypeAlias = str | frozenset[tuple[str, Any]]


class Choice(NamedTuple):
    """Which arms a decision may have."""

    candidates: tuple[str, ...] | None
    exclude: tuple[str, ...] | None


ANY_ARM = Choice(None, None)

# A plain pair, since one is made for every select.
Order: TypeAlias = tuple[ContextKey, Choice]


def order_of(
    buckets: Buckets, context: Context, candidates: Names | None, exclude: Names | None
) -> Order:
    """It refuses what an ordinary select would refuse before calling."""
    key: ContextKey
    if isinstance(buckets, Segments):
        key = segment_of(context)
    else:
        texts, numbers = features_of(context, buckets)
        key = frozenset((numbers | texts).items())
    if candidates is None and exclude is None:
        return key, ANY_ARM
    return key, Choice(_names(candidates, "candidates"), _names(exclude, "exclude"))


def contexts_of(keys: Sequence[ContextKey]) -> list[Context]:
    return [key if isinstance(key, str) else dict(key) for key in keys]


def names_in(order: Order) -> int:
    """How many features and arms it names."""
    key, choice = order
    return (1 if isinstance(key, str) else len(key)) + sum(len(names or ()) for names in choice)


def _names(names: Names | None, field: str) -> tuple[str, ...] | None:
    return None if names is None else tuple(columns.name_list(names, field))
