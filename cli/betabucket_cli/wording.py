"""Phrases that several commands' messages share."""

import difflib
from collections.abc import Callable, Collection
from itertools import islice

_ECHOED_CHARACTERS = 60
_LISTED_NAMES = 12


def quoted(value: object) -> str:
    """Echo a user's value, cut short, with its spaces and control characters visible."""
    text = repr(value)
    kept = _ECHOED_CHARACTERS // 2  # of each end, since long names often differ only at the last
    return text if len(text) <= _ECHOED_CHARACTERS else f"{text[:kept]}…{text[-kept:]}"


def listed(names: Collection[str], show: Callable[[str], str] = quoted) -> str:
    shown = ", ".join(map(show, islice(names, _LISTED_NAMES)))
    more = len(names) - _LISTED_NAMES
    return f"{shown} and {more:,} more" if more > 0 else shown


def closest(name: str, known: Collection[str]) -> str | None:
    by_folded = {each.casefold(): each for each in known}
    close = difflib.get_close_matches(name.casefold(), by_folded, n=1)
    return by_folded[close[0]] if close else None


def suggestion(name: str, known: Collection[str]) -> str:
    """What to use in place of a name that is not known."""
    close = closest(name, known)
    return f"did you mean {quoted(close)}?" if close else f"choose from {listed(known)}"
