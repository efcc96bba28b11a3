"""Adds up rows that are too long for DuckDB, which holds thousands at a time, by a merge sort."""

import heapq
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import groupby
from operator import add
from pathlib import Path
from typing import IO, Any

_RUN_BYTES = 2**26
_KINDS, _HOUR = (int, int, int, int, int, int, float), 3  # of the figures after a line's cell


def summed(rows: Path, by_hour: bool) -> Iterator[tuple[Any, ...]]:
    """From lines of `Totals`: their cells and figures, summed by hour and cell."""

    def hour_and_cell(line: bytes) -> tuple[int, bytes]:
        cell, *figures = line.split(b"\t")
        return int(figures[_HOUR]) if by_hour else 0, cell

    with ExitStack() as files:
        unsorted = files.enter_context(rows.open("rb"))
        runs: list[IO[bytes]] = []
        while lines := unsorted.readlines(_RUN_BYTES):
            run = files.enter_context(rows.with_suffix(f".{len(runs)}").open("w+b"))
            run.writelines(sorted(lines, key=hour_and_cell))
            run.seek(0)
            runs.append(run)
        merged = heapq.merge(*runs, key=hour_and_cell)
        for (hour, cell), alike in groupby(merged, hour_and_cell):
            sums: list[Any] = []
            for line in alike:
                own = [
                    read(text) for read, text in zip(_KINDS, line.split(b"\t")[1:], strict=False)
                ]
                sums = list(map(add, sums, own)) if sums else own
            sums[_HOUR] = hour
            yield cell.decode(), *sums
