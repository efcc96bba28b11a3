"""The stored contexts that name a hashed bandit's buckets. They hold only common values."""

from collections.abc import Mapping, Sequence

from betabucket_server.model.format.events import Pairs

BUCKETS = 8192
PER_BUCKET = 4


class BucketContexts:
    """A bucket's list is replaced and never changed, so it can be read with no lock."""

    def __init__(self, saved: Mapping[int, list[Pairs]]) -> None:
        self._by_bucket: dict[int, list[Pairs]] = {}
        self.values: set[tuple[str, str]] = set()  # that any of them has, with the feature's name
        self.add(saved)

    def of(self, bucket: int) -> list[Pairs]:
        return self._by_bucket.get(bucket, [])

    def with_more(self, bucket: int, contexts: Sequence[Pairs]) -> list[Pairs]:
        """What a bucket would have. It only ever gains, so replicas cannot undo each other."""
        kept = self.of(bucket)
        if not kept and len(self._by_bucket) >= BUCKETS:
            return kept
        for new in contexts:
            if any(value for _, value in new) and not any(covers(old, new) for old in kept):
                kept = [*(old for old in kept if not covers(new, old)), new][:PER_BUCKET]
        return kept

    def add(self, by_bucket: Mapping[int, Sequence[Pairs]]) -> None:
        for bucket, contexts in by_bucket.items():
            if kept := self.with_more(bucket, contexts):
                self._by_bucket[bucket] = kept
                self.values.update(pair for context in kept for pair in context if pair[1])

    def save(self) -> list[tuple[int, dict[int, list[Pairs]]]]:
        return [(0, dict(self._by_bucket))] if self._by_bucket else []


def covers(context: Pairs, other: Pairs) -> bool:
    """Whether `other` is the same context, perhaps with some values left empty."""
    return len(context) == len(other) and all(
        theirs in ((name, value), (name, ""))
        for (name, value), theirs in zip(context, other, strict=True)
    )
