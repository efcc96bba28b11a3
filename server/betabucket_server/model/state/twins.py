"""Twins: names that differ only in how a tool spelled them, as é in one code point or two.

A new name with a twin is refused. The fold never asks, so twins that are stored stay usable.
"""

import re
import unicodedata
from collections.abc import Callable, Collection, Container, Iterable, Mapping, Sequence

from betabucket_server.model.arrays.roster import Roster
from betabucket_server.model.arrays.types import Ints, Records
from betabucket_server.model.errors import ECHOED_CHARACTERS, Invalid, quoted

Spelling = Callable[[str], str]
"""Gives a name's usual spelling, which its twins share."""

_WHOLE_AS_FLOAT = re.compile(r"(-?[0-9]+)\.0+")


def arm_spelling(name: str) -> str:
    """Composed (NFC), and 14 for 14.0."""
    as_float = _WHOLE_AS_FLOAT.fullmatch(name)
    return as_float[1] if as_float else unicodedata.normalize("NFC", name)


def segment_spelling(name: str) -> str:
    """Composed. Traffic may well bring both 14 and 14.0, as versions of Android and of iOS."""
    return unicodedata.normalize("NFC", name)


class NameRoster(Roster):
    """A roster that can find the twins of names that it lacks."""

    def __init__(
        self, names: Sequence[str], table: Records, spelling: Spelling = arm_spelling
    ) -> None:
        super().__init__(names, table)
        self._spelling = spelling
        self._unusual = _unusual(names, spelling)

    def add(self, names: Sequence[str], tag: int, sequence: int) -> Ints:
        self._unusual |= _unusual(names, self._spelling)
        return super().add(names, tag, sequence)

    def rename(self, number: int, name: str) -> None:
        self._drop_spellings([self.names[number]])
        self._unusual |= _unusual([name], self._spelling)
        super().rename(number, name)

    def remove(self, numbers: Ints) -> None:
        if self._unusual:
            self._drop_spellings(self.names[numbers])
        super().remove(numbers)

    def _drop_spellings(self, names: Collection[str]) -> None:
        for usual, name in _unusual(names, self._spelling).items():
            if self._unusual.get(usual) == name:
                del self._unusual[usual]

    def twins_of(self, names: Sequence[str]) -> dict[str, str]:
        """For each of these names that is not here, its twin that is."""
        if not self._unusual and _are_usual(names):
            return {}
        return _twins(self.missing(names), self.numbers, self._unusual, self._spelling)

    def refuse_twins(self, field: str, names: Sequence[str]) -> None:
        """Refuse the names that are not here and have a twin, here or among themselves."""
        twins = self.twins_of(names)
        if not twins and not _are_usual(names):
            twins = twins_among(self.missing(names), spelling=self._spelling)
        refuse_rows(field, names, twins)


def twins_among(
    new: Collection[str], known: Collection[str] = (), spelling: Spelling = arm_spelling
) -> dict[str, str]:
    """For each new name that has one, its twin: a known name or, failing that, a new one."""
    with_known = _twins(new, set(known), _unusual(known, spelling), spelling)
    return with_known or _twins(new, set(new), _unusual(new, spelling), spelling)


def refuse_rows(field: str, names: Sequence[str], twins: Mapping[str, str]) -> None:
    """Refuse the rows whose names have these twins, if there are any."""
    if twins:
        rows = [row for row, name in enumerate(names) if name in twins]
        raise Invalid(field, twin_problem(names[rows[0]], twins[names[rows[0]]]), rows)


def twin_problem(name: str, twin: str) -> str:
    if name.isascii() and twin.isascii():
        return (
            f"{quoted(name)} and its twin {quoted(twin)} are one number, written as a float; "
            f"use {quoted(twin)} or, if this is another arm, a name that is not that number"
        )
    given, other = (ascii(each[:ECHOED_CHARACTERS]) for each in (name, twin))
    return (
        f"{quoted(name)} looks like its twin {quoted(twin)}, but is {given} where that is "
        f"{other}; spell both alike, such as in Unicode's composed form, NFC"
    )


def _twins(
    names: Iterable[str], known: Container[str], unusual: Mapping[str, str], spelling: Spelling
) -> dict[str, str]:
    twins = {}
    for name in names:
        usual = spelling(name)
        if (twin := usual if usual in known else unusual.get(usual, name)) != name:
            twins[name] = twin
    return twins


def _unusual(names: Collection[str], spelling: Spelling) -> dict[str, str]:
    """The names that are not spelled as usual, each under its usual spelling."""
    if _are_usual(names):
        return {}
    return {usual: name for name in names if (usual := spelling(name)) != name}


def _are_usual(names: Iterable[str]) -> bool:
    """With no loop in Python. It may say no where they are."""
    joined = "\n".join(names)
    return ".0" not in joined and unicodedata.is_normalized("NFC", joined)
