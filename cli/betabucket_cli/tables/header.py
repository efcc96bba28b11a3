"""Which row names the columns, where people put titles above it."""

from collections.abc import Collection, Sequence

from betabucket_cli.tables.table import folded

ROWS_ABOVE_HEADER = 100


def header_merit(cells: Sequence[str], row: int, expected: Collection[str]) -> tuple[int, int, int]:
    """The best has the most expected names, then the most names, and then comes first."""
    names = [folded(cell) for cell in cells if cell.strip()]
    return len(set(map(folded, expected)).intersection(names)), len(names), -row


def column_names(cells: Sequence[str]) -> list[str]:
    names = [cell.strip() for cell in cells]
    while not names[-1]:
        names.pop()
    return names
