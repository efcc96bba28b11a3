"""A few of the contexts that fell in each hash bucket, so that a bucket's number means something.

They are held in this process's memory alone. Sampling is rationed, so a busy server hardly pays.
"""

import math
from collections.abc import Sequence

from betabucket_server.service.columns import Contexts, Located

BUCKETS = 8192
PER_BUCKET = 4
LONGEST_VALUE = 40
LONGEST_TEXT = 240
ROWS_PER_SELECT = 128
ROWS_PER_RECORD = 8192

_BURST = 20_000  # rows
_ROWS_PER_SECOND = 500


class ContextSamples:
    """Needs no lock: a race can only add or miss a sample."""

    def __init__(self, on: bool = True) -> None:
        self._texts: dict[int, dict[int, str]] = {}  # by bucket, then by the context's hash
        self._paid_until = 0.0 if on else math.inf

    def offer(self, contexts: Contexts, located: Located, now: float, most: int) -> None:
        if not contexts.features or self._paid_until > now:
            return
        buckets = located.numbers[:most].tolist()
        earliest = now - _BURST / _ROWS_PER_SECOND
        self._paid_until = max(self._paid_until, earliest) + len(buckets) / _ROWS_PER_SECOND
        names = sorted(contexts.features)
        rows = zip(*(contexts.features[name] for name in names), strict=True)
        for bucket, values in zip(buckets, rows, strict=False):
            texts = self._texts.get(bucket)
            if texts is None and len(self._texts) < BUCKETS:
                texts = self._texts[bucket] = {}
            if texts is not None and len(texts) < PER_BUCKET:
                # A feature that is empty and one that is left out are the same context.
                given = tuple([pair for pair in zip(names, values, strict=True) if pair[1]])
                if hash(given) not in texts:
                    texts[hash(given)] = _text(given)

    def of(self, bucket: int) -> list[str]:
        return list(self._texts.get(bucket, {}).values())

    def collisions(self) -> tuple[int, int]:
        """How many buckets are known to hold several contexts, and how many were sampled."""
        sampled = list(self._texts.values())
        return sum(len(texts) > 1 for texts in sampled), len(sampled)


def _text(features: Sequence[tuple[str, str]]) -> str:
    text = ", ".join(f"{name}={_cut(value, LONGEST_VALUE)}" for name, value in features)
    return _cut(text, LONGEST_TEXT) or "(no features)"


def _cut(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"
