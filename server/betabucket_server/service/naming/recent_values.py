"""The texts of values that features have lately had, until it is known which are common.

An id carries only the hash of a value, so by the time that a value is found common, this is where
its text is left. It is in this process's memory alone.
"""

from collections.abc import Mapping, Sequence

from betabucket_server.model.limits import NAME_BYTES

PER_FEATURE = 4096
_STRIDE = 7  # between the rows that are looked at, once a feature is settled


class RecentValues:
    """Needs no lock: a race can only miss a text, and a common one will come again."""

    def __init__(self, on: bool = True) -> None:
        self._on = on
        self._texts: dict[str, set[str]] = {}
        self._settled: set[str] = set()  # the features whose last batch had nothing new

    def offer(self, columns: Mapping[str, Sequence[str]]) -> None:
        for name, values in columns.items() if self._on else ():
            known = self._texts.setdefault(name, set())
            looked_at = values[: PER_FEATURE : _STRIDE if name in self._settled else 1]
            if known.issuperset(looked_at):
                self._settled.add(name)
            else:
                self._settled.discard(name)
                values = values[:PER_FEATURE]
                if len(known) >= PER_FEATURE:
                    known.clear()
                known.update([text for text in set(values) - known if len(text) <= NAME_BYTES])

    def of(self, feature: str) -> list[str]:
        return sorted(self._texts.get(feature, set()).copy() - {""})
