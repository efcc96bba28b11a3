"""Twins: names that differ only in how a tool spelled them, as é in one code point or two.

A new name with a twin is refused. The fold never asks, so twins that are stored stay usable.
"""

import re
import unicodedata
from collections.abc import Collection, Container, Iterable, Mapping, Sequence
from itertools import filterfalse

from betabucket_server.model.arrays.roster import Roster
from betabucket_server.model.arrays.types import Ints, Records
from betabucket_server.model.errors import ECHOED_CHARACTERS, Invalid, quoted

_WHOLE_AS_FLOAT = re.compile(r"(-?[0-9]+)\.0+")


class NameRoster(Roster):
    """A roster that can find the twins of names that it lacks."""

    def __init__(self, names: Sequence[str], table: Records) -> None:
        super().__init__(names, table)
        self._uncomposed = _by_composed(names)

    def add(self, names: Sequence[str], tag: int, sequence: int) -> Ints:
        self._uncomposed |= _by_composed(names)
        return super().add(names, tag, sequence)

    def remove(self, numbers: Ints) -> None:
        if self._uncomposed:
            for composed, name in _by_composed(self.names[numbers]).items():
                if self._uncomposed.get(composed) == name:
                    del self._uncomposed[composed]
        super().remove(numbers)

    def twins_of(self, names: Sequence[str]) -> dict[str, str]:
        """For each of these names that is not here, its twin that is."""
        if not self._uncomposed and _are_usual(names):
            return {}
        return _twins(self.missing(names), self.numbers, self._uncomposed)

    def refuse_twins(self, field: str, names: Sequence[str]) -> None:
        """Refuse the names that are not here and have a twin, here or among themselves."""
        twins = self.twins_of(names)
        if not twins and not _are_usual(names):
            twins = twins_among(self.missing(names))
        refuse_rows(field, names, twins)


def usual_spelling(name: str) -> str:
    """Composed (NFC), and 14 for 14.0."""
    as_float = _WHOLE_AS_FLOAT.fullmatch(name)
    return as_float[1] if as_float else unicodedata.normalize("NFC", name)


def twins_among(new: Collection[str], known: Collection[str] = ()) -> dict[str, str]:
    """For each new name that has one, its twin: a known name or, failing that, a new one."""
    with_known = _twins(new, set(known), _by_composed(known))
    return with_known or _twins(new, set(new), _by_composed(new))


def refuse_rows(field: str, names: Sequence[str], twins: Mapping[str, str]) -> None:
    """Refuse the rows whose names have these twins, if there are any."""
    if twins:
        rows = [row for row, name in enumerate(names) if name in twins]
        raise Invalid(field, twin_problem(names[rows[0]], twins[names[rows[0]]]), rows)


def twin_problem(name: str, twin: str) -> str:
    if name.isascii() and twin.isascii():
        return f"{quoted(name)} is {quoted(twin)} written as a float; use {quoted(twin)}"
    given, other = (ascii(each[:ECHOED_CHARACTERS]) for each in (name, twin))
    return (
        f"{quoted(name)} looks like its twin {quoted(twin)}, but is {given} where that is "
        f"{other}; spell both alike, such as in Unicode's composed form, NFC"
    )


def _twins(
    names: Iterable[str], known: Container[str], uncomposed: Mapping[str, str]
) -> dict[str, str]:
    twins = {}
    for name in names:
        usual = usual_spelling(name)
        if (twin := usual if usual in known else uncomposed.get(usual, name)) != name:
            twins[name] = twin
    return twins


def _by_composed(names: Iterable[str]) -> dict[str, str]:
    """The names that are not composed, under their composed forms."""
    return {
        unicodedata.normalize("NFC", name): name
        for name in filterfalse(str.isascii, names)
        if not unicodedata.is_normalized("NFC", name)
    }


def _are_usual(names: Iterable[str]) -> bool:
    """With no loop in Python. It may say no where they are."""
    joined = "\n".join(names)
    return ".0" not in joined and unicodedata.is_normalized("NFC", joined)
