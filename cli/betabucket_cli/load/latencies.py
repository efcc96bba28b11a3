"""Durations in an HDR histogram, which keeps three digits from a microsecond to a day."""

from hdrh.histogram import HdrHistogram

_DAY = 86_400 * 10**6
_PERCENTILES = {"p50": 50, "p99": 99, "p99.9": 99.9, "max": 100}


class Latencies:
    def __init__(self) -> None:
        self._microseconds = HdrHistogram(1, _DAY, 3)

    def __len__(self) -> int:
        return int(self._microseconds.get_total_count())

    def record(self, seconds: float, count: int = 1) -> None:
        self._microseconds.record_value(min(max(1, round(seconds * 1e6)), _DAY), count)

    def add(self, other: "Latencies") -> None:
        self._microseconds.add(other._microseconds)

    def milliseconds(self) -> dict[str, float]:
        """The percentiles by name, or nothing if nothing was recorded."""
        at = self._microseconds.get_value_at_percentile
        return {name: at(share) / 1000 for name, share in _PERCENTILES.items()} if self else {}

    # The histogram holds ctypes arrays, which pickle cannot send between processes.
    def __getstate__(self) -> bytes:
        return bytes(self._microseconds.encode())

    def __setstate__(self, encoded: bytes) -> None:
        self._microseconds = HdrHistogram.decode(encoded)
