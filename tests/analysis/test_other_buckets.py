import pytest

from betabucket import Hashed
from betabucket_server.analysis.figures import other_buckets


@pytest.fixture
def feed(client):
    bandit = client.create_bandit("feed", ["a", "b"])
    segments = ["big", "big", "small", "small", "thin"]
    bandit.record(segments, [*"ababa"], [9000, 9000, 1000, 1000, 3], [3000, 900, 100, 300, 1])
    return bandit


def test_buckets_past_the_busiest_keep_their_verdicts(feed):
    assert feed.analysis(busiest=1).other_buckets.segments == []
    others, small = (
        feed.analysis(busiest=1, extended=True).other_buckets,
        feed.analysis().buckets[1],
    )
    assert others.segments == ["small", "thin"]
    assert (others.trials, others.successes) == ([2000, 3], [400, 1])
    assert others.statuses == ["settled", "starved"]
    assert [others.arms[leader] for leader in others.leaders] == ["b", ""]
    assert others.probability_best[0] == pytest.approx(small.probability_best)
    assert others.differs == [True, False]


def test_the_busiest_are_kept_when_there_is_no_room_for_all(feed, monkeypatch):
    monkeypatch.setattr(other_buckets, "MOST_BUCKETS", 1)
    assert feed.analysis(busiest=1, extended=True).other_buckets.segments == ["small"]


def test_hash_buckets_keep_their_contexts(client):
    bandit = client.create_bandit("hashed", ["a"], buckets=Hashed(["f"], 1000))
    bandit.record({"f": ["bar", "foo"]}, ["a", "a"], [900, 500], [9, 5])
    others = bandit.analysis(busiest=1, extended=True).other_buckets
    assert (others.hash_buckets, others.context_counts, others.contexts) == ([784], [1], ["f=foo"])
