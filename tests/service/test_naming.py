"""What a hashed bandit says of the contexts in its buckets, and which text it stores for that."""

import lz4.block
import pytest

from betabucket import Client, Hashed, InvalidRequestError
from betabucket_server.model.state import bucket_contexts, saving
from betabucket_server.service.naming import context_samples
from tests.replicas import eventually
from tests.servers import LocalServer


def serve(bandit, contexts):
    bandit.update_batch(bandit.select_batch(contexts).ids, 1)


def contexts_of(bandit):
    return [text for bucket in bandit.analysis().buckets for text in bucket.contexts]


def stored_bytes(server):
    """The snapshot and the entries after it, unpacked."""
    journal = server.running.registry.store.open("feed")
    position, parts = journal.load()
    payloads = [*parts.values(), *(entry.payload for entry in journal.read(position))]
    return b"".join(map(lz4.block.decompress, payloads))


@pytest.fixture
def feed(client):
    return client.create_bandit("feed", ["a"], Hashed(["country", "user"], 1000))


@pytest.mark.parametrize("call", ["analysis", "posteriors"])
def test_part_of_a_hashed_context_is_refused_and_none_means_missing(feed, call):
    serve(feed, [{"country": "DE"}])
    ask = getattr(feed, call)
    with pytest.raises(InvalidRequestError, match=r"give 'user' too; None.*missing"):
        ask({"country": "DE"})
    with pytest.raises(InvalidRequestError, match="give 'country', 'user' too"):
        ask({})
    answer = ask({"country": "DE", "user": None})
    (cell,) = getattr(answer, "cells", answer)
    assert (cell.bucket, cell.trials) == (feed.bucket_of({"country": "DE"}), 1)


@pytest.mark.parametrize("snapshot", [False, True])
@pytest.mark.one_client
def test_common_values_outlive_a_restart_and_rare_ones_are_never_stored(server, feed, snapshot):
    serve(feed, [{"country": "Germany", "user": f"{n}@example.com"} for n in range(20)])
    assert "country=Germany, user=7@example.com" in contexts_of(feed)
    if snapshot:
        server.live("feed").save_snapshot()
    stored = stored_bytes(server)
    assert b"Germany" in stored
    assert b"example.com" not in stored
    server.restart()
    assert set(contexts_of(feed)) == {"country=Germany, user=(rare)"}


@pytest.mark.one_client
def test_a_value_is_stored_when_it_becomes_common_and_then_nothing_is_written(server, feed):
    serve(feed, [{"country": "DE", "user": "bot"}] * 19 + [{"country": "DE"}])
    server.advance(0)
    assert b"bot" not in stored_bytes(server)
    serve(feed, [{"country": "DE", "user": "bot"}])
    server.advance(0)
    copy = saving.load(dict(server.live("feed").copy_state().encoded()))  # as in a backup
    bucket = feed.bucket_of({"country": "DE", "user": "bot"})
    assert copy.contexts.of(bucket) == [(("country", "DE"), ("user", "bot"))]

    sequence = server.state("feed").now.sequence
    feed.select_batch([{"country": "DE", "user": "bot"}, {"country": "FR"}] * 50)
    server.advance(0)
    assert server.state("feed").now.sequence == sequence


@pytest.mark.one_client
def test_a_user_who_is_busy_just_after_a_restart_is_not_common(server, feed):
    feed.record([{"country": "DE"}], ["a"], 100_000, 0)
    server.restart()
    serve(feed, [{"country": "DE", "user": "alice"}] * 50)
    server.restart()
    assert contexts_of(feed) == ["country=DE", "country=DE, user=(rare)"]


def test_every_replica_has_the_names_without_being_asked(replica, valkey_url):
    first, second = replica(valkey_url), replica(valkey_url)
    serve(first.client.create_bandit("feed", ["a"], Hashed(["f"], 1000)), {"f": ["foo"] * 20})
    eventually(lambda: contexts_of(second.client.bandit("feed")) == ["f=foo"])
    assert second.client.bandit("feed").analysis().summary.occupancy == 0.001
    assert first.live().describe().format_version == 1


@pytest.mark.one_client
def test_samples_and_names_are_bounded(server, client, monkeypatch):
    monkeypatch.setattr(context_samples, "BUCKETS", 3)
    monkeypatch.setattr(bucket_contexts, "BUCKETS", 2)
    bandit = client.create_bandit("feed", ["a"], Hashed(["f"], 5))
    bandit.record({"f": [f"{'x' * 100}{n}" for n in range(200)]}, ["a"] * 200, 20, 0)
    texts = contexts_of(bandit)
    assert len(set(texts)) == len(texts) == 3 * 4
    assert max(map(len, texts)) < 50
    server.restart()
    assert len(contexts_of(bandit)) == 2 * 4


@pytest.mark.one_client
def test_a_flood_of_rare_values_does_not_hide_one_that_comes_later(server, feed, monkeypatch):
    monkeypatch.setattr(context_samples, "VALUES_COUNTED", 40)
    serve(feed, {"user": range(100)})
    server.advance(0)
    serve(feed, {"country": ["DE"] * 20})
    server.restart()
    assert contexts_of(feed) == ["country=DE"]


def test_samples_of_contexts_can_be_turned_off(tmp_path):
    with LocalServer(tmp_path, context_samples=False) as server, Client(server.address) as client:
        bandit = client.create_bandit("feed", ["a"], Hashed(["f"], 5))
        serve(bandit, {"f": ["private"] * 50})
        bandit.record([{"f": "private"}], ["a"], 50, 1)
        assert contexts_of(bandit) == []
        assert b"private" not in stored_bytes(server)
