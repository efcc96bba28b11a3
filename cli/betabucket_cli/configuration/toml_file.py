"""A user's TOML file, read key by key, with errors that name the line."""

import re
import tomllib
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, Self

from betabucket._wire import scalars
from betabucket_cli.configuration.durations import parse_duration
from betabucket_cli.console import CommandError
from betabucket_cli.wording import quoted, suggestion

_LINES_TRIED = 200


@dataclass(frozen=True)
class Section:
    """One table of the file. `keys` lead to it from the top."""

    path: Path
    source: str
    keys: tuple[str, ...]
    values: dict[str, Any]

    @classmethod
    def load(cls, path: Path) -> Self:
        try:
            source = path.read_text(encoding="utf-8-sig")
            return cls(path, source, (), tomllib.loads(source))
        except UnicodeDecodeError as error:
            line = error.object.count(b"\n", 0, error.start) + 1
            raise CommandError(f"{path}, line {line}: not UTF-8; save it as UTF-8") from None
        except (ValueError, RecursionError) as error:
            advice = 'text and durations go in straight quotes, as in half_life = "24h"'
            at = re.search(r"\(at line (\d+), column \d+\)$", str(error))
            line_text = " in " + quoted(source.split("\n")[int(at[1]) - 1]) if at else ""
            raise CommandError(f"{path} is not TOML: {error}{line_text}; {advice}") from None

    def __contains__(self, key: str) -> bool:
        return key in self.values

    def allow(self, known: Collection[str]) -> None:
        for key in self.values:
            if key not in known:
                raise self.error(key, f"there is no such key; {suggestion(key, known)}")

    def section(self, key: str) -> "Section":
        values = self._get(key, (dict,), "a table")
        return Section(self.path, self.source, (*self.keys, key), values)

    def text(self, key: str) -> str:
        return str(self._get(key, (str,), "text in quotes"))

    def number(self, key: str) -> float:
        # By way of text, so that an integer too large for a float is infinite and not an error.
        return float(str(self._get(key, (int, float), "a number, without quotes")))

    def whole(self, key: str) -> int:
        return int(self._get(key, (int,), "a whole number, without quotes"))

    def flag(self, key: str) -> bool:
        return bool(self._get(key, (bool,), "true or false, without quotes"))

    def names(self, key: str) -> list[str]:
        names = self._get(key, (list,), 'a list of names, such as ["a", "b"]')
        for name in names:
            if type(name) not in (str, int):
                raise self.error(key, f"{quoted(name)} is not a name; put it in quotes")
        return list(map(str, names))

    def weights(self, key: str) -> str | tuple[float, ...]:
        wanted = '"learned", "equal" or a list of numbers, such as [1, 0.6, 0.4]'
        value = self._get(key, (str, list), wanted)
        if isinstance(value, str):
            return value
        if any(type(each) not in (int, float) for each in value):
            raise self.error(key, f"{quoted(value)} is not {wanted}")
        return tuple(float(str(each)) for each in value)

    def feature_value(self, key: str) -> str:
        """As a client would send it."""
        value = self._get(key, (str, int, bool), "text in quotes, a whole number, true or false")
        return scalars.text(value, key)

    def duration(self, key: str) -> float:
        """Seconds, from a number of them or from text such as "30m"."""
        wanted = 'a duration such as "90s", "30m", "24h" or "7d"; leave the key out for its default'
        value = self._get(key, (str, int, float), wanted)
        seconds = parse_duration(value) if isinstance(value, str) else self.number(key)
        if seconds is None:
            raise self.error(key, f"{quoted(value)} is not {wanted}")
        return seconds

    def error(self, key: str | None, problem: str) -> CommandError:
        """An error about a key or, with None, about the whole table."""
        keys = self.keys if key is None else (*self.keys, key)
        line = self._line_of(keys if key in self.values else self.keys)
        place = f"{self.path}, line {line}" if line else str(self.path)
        return CommandError(": ".join(filter(None, [place, ".".join(keys), problem])))

    def _get(self, key: str, kinds: tuple[type, ...], wanted: str) -> Any:
        if key not in self.values:
            raise self.error(key, f"this is missing; give {wanted}")
        if type(self.values[key]) not in kinds:
            raise self.error(key, f"{quoted(self.values[key])} is not {wanted}")
        return self.values[key]

    def _line_of(self, keys: tuple[str, ...]) -> int | None:
        """tomllib keeps no positions, so find the line on which renaming the key moves it."""
        if not keys:
            return None
        *parents, key = keys
        lines, renamed = self.source.split("\n"), f"{key}-renamed"
        holding = (at for at, line in enumerate(lines) if key in line)
        for at in islice(holding, _LINES_TRIED):
            changed = [*lines[:at], renamed.join(lines[at].rsplit(key, 1)), *lines[at + 1 :]]
            with suppress(tomllib.TOMLDecodeError, KeyError):
                table = tomllib.loads("\n".join(changed))
                for parent in parents:
                    table = table[parent]
                if renamed in table:
                    return at + 1
        return None
