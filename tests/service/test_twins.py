"""Names that differ only in how a tool spelled them."""

import pytest

from betabucket import Hashed, InvalidRequestError, Segments
from betabucket_server.model.state.twins import NameRoster

COMPOSED, DECOMPOSED, HALFWAY = "Vi\u1ec7t", "Vie\u0323\u0302t", "Vi\u00ea\u0323t"
TWINS = [(COMPOSED, DECOMPOSED), (DECOMPOSED, COMPOSED), (HALFWAY, DECOMPOSED)]


@pytest.mark.parametrize(("known", "twin"), TWINS)
def test_a_twin_is_named_however_it_arrives(client, known, twin):
    feed = client.create_bandit("feed", ["a", known], forget_after=3600)
    feed.record([known], [known], 1, 1)
    declared = client.create_bandit("declared", ["a"], Segments([known], other="rest"))
    for attempt, rows in [
        (lambda: feed.add_arms(["new", twin]), [1]),
        (lambda: client.create_bandit("feed", [twin], forget_after=3600), [0]),
        (lambda: feed.record([known, known], ["a", twin], 1, 1), [1]),
        (lambda: feed.record(["new", twin], ["a", "a"], 1, 1), [1]),
        (lambda: feed.select_batch(["new", twin]), [1]),
        (lambda: feed.select_batch([known] * 2, candidates=[["a"], ["a", twin]]), [1]),
        (lambda: feed.select_batch([known], exclude=[twin]), []),
        (lambda: feed.rerank(known, ["a", twin], slot=1), [0]),
        (lambda: feed.pause_arms(twin), [0]),
        (lambda: feed.forget_arms(twin), [0]),
        (lambda: feed.forget_segments(twin), [0]),
        (lambda: declared.select_batch([twin]), [0]),
    ]:
        with pytest.raises(InvalidRequestError) as raised:
            attempt()
        assert ascii(known) in str(raised.value)
        assert raised.value.rows == rows
    assert {arm.name for arm in feed.arms()} == {"a", known}
    assert [(cell.bucket, cell.trials) for cell in feed.posteriors()] == [(known, 1)]


@pytest.mark.parametrize("pair", TWINS[1:])
def test_twins_cannot_arrive_together(client, pair):
    feed = client.create_bandit("feed", ["a"])
    for attempt in (
        lambda: client.create_bandit("other", pair),
        lambda: client.create_bandit("other", [], Segments(pair)),
        lambda: feed.add_arms(pair),
        lambda: feed.select_batch(pair),
    ):
        with pytest.raises(InvalidRequestError, match="its twin"):
            attempt()
    assert client.list_bandits() == ["feed"]


@pytest.mark.parametrize("pair", [("14", "14.0"), ("14.0", "14")])
def test_a_number_and_its_float_are_twins_as_arms_but_not_as_segments(client, pair):
    known, twin = pair
    feed = client.create_bandit("feed", [known, "2.0", "1.1", "1.10"])
    for attempt in (
        lambda: client.create_bandit("other", pair),
        lambda: feed.add_arms(twin),
        lambda: feed.select(candidates=["2.0", twin]),
    ):
        with pytest.raises(InvalidRequestError, match="written as a float"):
            attempt()
    feed.record([known], [known], 1, 1)
    assert feed.select_batch(pair).buckets == list(pair)


def test_a_forgotten_name_is_no_twin(client):
    feed = client.create_bandit("feed", [DECOMPOSED])
    feed.forget_arms(DECOMPOSED)
    feed.add_arms(COMPOSED)
    assert feed.select().arm == COMPOSED


def test_twins_that_were_stored_open_and_work(server, client, monkeypatch):
    both = [COMPOSED, DECOMPOSED]
    with monkeypatch.context() as unchecked:
        unchecked.setattr(NameRoster, "refuse_twins", lambda *_: None)
        feed = client.create_bandit("feed", COMPOSED)
        feed.add_arms(DECOMPOSED)
        feed.record(both, both, 1, 1)
    server.stop()
    server.start()
    client.create_bandit("feed", both).record([*both, "new"], [*both, COMPOSED], 1, 1)
    assert sorted(feed.posteriors().trials) == [1, 2, 2]


def test_the_hash_keeps_the_spellings_apart(client):
    feed = client.create_bandit("feed", [], Hashed(["name"], 10**9))
    assert feed.bucket_of({"name": COMPOSED}) != feed.bucket_of({"name": DECOMPOSED})
