"""A few of the contexts that fell in each hash bucket, and a count of their values.

An id carries only its bucket, so this is the one place where a hashed value can be found common.
It is in this process's memory alone. Sampling is rationed, so a busy server hardly pays.
"""

import math
from collections import Counter
from collections.abc import Collection, Sequence

from betabucket_server.model.arrays.types import Floats
from betabucket_server.model.format.events import Pairs
from betabucket_server.model.priors.features.traffic import COMMON_SHARE, COMMON_TRIALS
from betabucket_server.model.state.bucket_contexts import BUCKETS, PER_BUCKET, covers
from betabucket_server.service.columns import Contexts, Located

LONGEST_VALUE = 40
LONGEST_TEXT = 240  # the features that would pass it are left out
VALUES_COUNTED = 32_768
ROWS_PER_SELECT = 128
ROWS_PER_RECORD = 8192

_BURST = 20_000  # rows
_ROWS_PER_SECOND = 500
# A sample counts as at least the bandit's trials, up to so many. Or after every restart a few
# requests from one user would be a large share of it.
_LEAST_SAMPLE = 100_000
_MORE = ("…", "")


class ContextSamples:
    """`offer` needs no lock: a race can only add or miss a sample."""

    def __init__(self, on: bool = True) -> None:
        self._contexts: dict[int, dict[int, Pairs]] = {}  # by bucket, then by the context's hash
        self._counts: Counter[tuple[str, str]] = Counter()  # by feature and value
        self._paid_until = 0.0 if on else math.inf
        self._common: set[tuple[str, str]] = set()
        self._size = 0  # trials, taking a select for one
        self.unnamed: set[int] = set()  # the buckets that may have something new to store

    def offer(
        self, contexts: Contexts, located: Located, now: float, trials: Floats | None
    ) -> None:
        """Take the rows of a select, or with their `trials` those of a record."""
        if not contexts.features or self._paid_until > now:
            return
        most = ROWS_PER_SELECT if trials is None else ROWS_PER_RECORD
        rows = slice(None, None, contexts.rows // (most + 1) + 1)
        names, buckets = sorted(contexts.features), located.numbers[rows].tolist()
        weights = [1] * len(buckets) if trials is None else map(int, trials[rows].tolist())
        sampled: Counter[tuple[int, tuple[str, ...]]] = Counter()
        values = zip(*(contexts.features[name][rows] for name in names), strict=True)
        for bucket, own, weight in zip(buckets, values, weights, strict=True):
            sampled[bucket, own] += weight
        # A record repeats a context for each arm, and pays for it once.
        cost = len(buckets) if trials is None else len(sampled)
        earliest = now - _BURST / _ROWS_PER_SECOND
        self._paid_until = max(self._paid_until, earliest) + cost / _ROWS_PER_SECOND
        for (bucket, own), weight in sampled.items():
            # A feature that is empty and one that is left out are the same context.
            given = tuple([pair for pair in zip(names, own, strict=True) if pair[1]])
            self._note(bucket, given, weight)

    def _note(self, bucket: int, given: Pairs, weight: int) -> None:
        context = _shortened(given)
        self._size += weight
        for pair in context:
            if len(self._counts) < VALUES_COUNTED or pair in self._counts:
                self._counts[pair] += weight
        kept = self._contexts.get(bucket)
        if kept is None and len(self._contexts) < BUCKETS:
            kept = self._contexts[bucket] = {}
        if kept is not None and len(kept) < PER_BUCKET and hash(given) not in kept:
            kept[hash(given)] = context
            self.unnamed.add(bucket)

    def find_common(self, trials: float, stored: Collection[tuple[str, str]]) -> None:
        """Judge the values anew, given the bandit's trials and the values that it has stored."""
        least = max(COMMON_TRIALS, COMMON_SHARE * max(self._size, min(trials, _LEAST_SAMPLE)))
        counts = Counter(dict.copy(self._counts))
        common = {*stored, *(pair for pair, count in counts.items() if count >= least)}
        if not common <= self._common:
            self.look_again()
        self._common = common
        if len(counts) > VALUES_COUNTED // 2:  # To forget the rarest can only undercount.
            self._counts = Counter(dict(counts.most_common(VALUES_COUNTED // 4)))

    def look_again(self) -> None:
        self.unnamed.update(list(self._contexts))

    def storable(self, bucket: int) -> list[Pairs]:
        """A bucket's contexts, without their rare values."""
        return [
            tuple([pair if pair in self._common else (pair[0], "") for pair in context])
            for context in list(self._contexts[bucket].values())
        ]

    def texts(self, bucket: int, stored: Sequence[Pairs]) -> list[str]:
        """The contexts that were sampled in a bucket, and then the stored ones that differ."""
        sampled = list(self._contexts.get(bucket, {}).values())
        others = [each for each in stored if not any(covers(own, each) for own in sampled)]
        return [_text(context) for context in [*sampled, *others][:PER_BUCKET]]

    def collisions(self) -> tuple[int, int]:
        """How many buckets are known to hold several contexts, and how many were sampled."""
        sampled = list(self._contexts.values())
        return sum(len(contexts) > 1 for contexts in sampled), len(sampled)


def _shortened(context: Pairs) -> Pairs:
    """A long value keeps both its ends, since it may differ from others at either."""
    pairs: list[tuple[str, str]] = []
    room, end = LONGEST_TEXT, LONGEST_VALUE // 2 - 1
    for name, value in context:
        short = value if len(value) <= LONGEST_VALUE else f"{value[:end]}…{value[-end:]}"
        room -= len(name) + len(short) + len("=, ")
        if room < 0 and pairs:
            return (*pairs, _MORE)
        pairs.append((name, short))
    return tuple(pairs)


def _text(context: Pairs) -> str:
    parts = (
        name if (name, value) == _MORE else f"{name}={value or '(rare)'}" for name, value in context
    )
    return ", ".join(parts) or "(no features)"
