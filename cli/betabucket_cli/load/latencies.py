"""A histogram of durations, in bins that widen with the duration, so that it stays small."""

from collections import Counter

import numpy as np

PERCENTILES = {"p50": 50, "p99": 99, "p99.9": 99.9, "max": 100}

# A bin's width is at most 2^-10 of the durations in it, which keeps three decimal digits.
_BITS_KEPT = 11


class Latencies(Counter[int]):
    """The count in each bin, by the longest duration in it, in µs."""

    def record(self, seconds: float, count: int = 1) -> None:
        microseconds = max(1, round(seconds * 1e6))
        width = 1 << max(0, microseconds.bit_length() - _BITS_KEPT)
        self[microseconds | (width - 1)] += count

    def milliseconds(self) -> dict[str, float]:
        """The percentiles by name, or nothing if nothing was recorded."""
        if not self:
            return {}
        bins, counts = zip(*sorted(self.items()), strict=True)
        ranks = np.cumsum(counts)
        return {
            name: bins[ranks.searchsorted(round(ranks[-1] * percentile / 100))] / 1000
            for name, percentile in PERCENTILES.items()
        }
