"""Adds up rows that are too long for DuckDB, which holds thousands at a time, by a merge sort."""

import heapq
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import groupby
from pathlib import Path
from typing import IO

_RUN_BYTES = 2**26


def summed(rows: Path, by_hour: bool) -> Iterator[tuple[str, int, int, int, int]]:
    """From lines of a cell, three counts and an hour: the same, summed, by hour and cell."""

    def hour_and_cell(line: bytes) -> tuple[int, bytes]:
        cell, *_, hour = line.split(b"\t")
        return int(hour) if by_hour else 0, cell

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
            trials = successes = fractions = 0
            for line in alike:
                _, own_trials, own_successes, own_fractions, _ = line.split(b"\t")
                trials += int(own_trials)
                successes += int(own_successes)
                fractions += int(own_fractions)
            yield cell.decode(), trials, successes, fractions, hour
