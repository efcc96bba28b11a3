"""Results that are held as columns, and can be read as rows."""

from abc import abstractmethod
from collections.abc import Iterator, MutableSequence, Sequence
from typing import TypeVar, overload

Row = TypeVar("Row")


class Rows(Sequence[Row]):
    """A sequence that makes a row's object only when the row is asked for."""

    @abstractmethod
    def _row(self, index: int) -> Row: ...

    @overload
    def __getitem__(self, index: int) -> Row: ...
    @overload
    def __getitem__(self, index: slice) -> list[Row]: ...
    def __getitem__(self, index: int | slice) -> Row | list[Row]:
        chosen = range(len(self))[index]
        return self._row(chosen) if isinstance(chosen, int) else list(map(self._row, chosen))

    def __iter__(self) -> Iterator[Row]:
        return map(self._row, range(len(self)))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Rows | list) and list(self) == list(other)

    def __getstate__(self) -> dict[str, object]:
        """A column may still be a protobuf field, which cannot be pickled as it is."""
        return {
            name: list(value) if isinstance(value, MutableSequence) else value
            for name, value in vars(self).items()
        }

    def __repr__(self) -> str:
        shown = [*map(repr, self[:3]), *([f"... {len(self):,} rows"] if len(self) > 3 else [])]
        return f"{type(self).__name__}([{', '.join(shown)}])"
