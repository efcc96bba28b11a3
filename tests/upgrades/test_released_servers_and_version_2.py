"""Nothing of format version 2 is written where a server of the last release could misread it."""

import signal
from datetime import UTC, datetime, timedelta
from functools import partial

import pytest

from betabucket import (
    BetabucketError,
    Client,
    ConflictError,
    Features,
    Hashed,
    InvalidRequestError,
    ServerError,
)
from betabucket_server.journal.contract import OlderServers
from betabucket_server.journal.stores import open_store
from tests.journal.journals import everything_in, write
from tests.replicas import totals
from tests.valkey_servers import freeze, wait_until

STEP = "upgrade or stop the 1 server of an earlier release"


@pytest.fixture
def old(released_replica, valkey_url):
    """It has `feed` open, with entries that no snapshot covers."""
    replica = released_replica(valkey_url)
    feed = replica.client.create_bandit("feed", ["a", "b"])
    feed.update(feed.select().id, 1)
    assert replica.ask("hold", "feed") == "ok"
    return replica


def end_of(journal):
    start = journal.load().position
    return journal.read(start)[-1].position


def test_version_2_is_refused_until_the_released_server_has_stopped(
    old, valkey_url, valkey_server, cleanup
):
    store = open_store(valkey_url)
    cleanup.callback(store.close)
    journal, before = store.open("feed"), everything_in(valkey_server)
    with pytest.raises(OlderServers, match=STEP):
        journal.require_version(2)
    with pytest.raises(OlderServers, match=STEP):
        store.create("new", 0, {"state": b"new"}, version=2)
    assert everything_in(valkey_server) == before
    assert totals(old.client.bandit("feed")) == (1, 1)

    old.stop()
    wait_until(lambda: store.create("new", 0, {}, version=2), tolerating=OlderServers)
    journal.require_version(2)
    assert valkey_server.client.hget("betabucket:{feed}:state", "format") == b"2"


@pytest.mark.parametrize("mishap", ["frozen", "cut off"])
def test_a_released_server_that_was_missed_can_do_nothing_more_with_the_journal(
    old, mishap, valkey_url, valkey_server, cleanup
):
    caller = cleanup.enter_context(Client(old.address, timeout=1))
    feed = caller.bandit("feed")
    decision = feed.select()
    if mishap == "frozen":
        freeze(old.process)
        valkey_server.client.client_kill_filter(_type="pubsub")  # as Valkey does in the end
    else:
        assert old.ask("cut-off") == "ok"
    store = open_store(valkey_url)
    cleanup.callback(store.close)
    journal = store.open("feed")
    wait_until(lambda: journal.require_version(2) is None, tolerating=OlderServers)
    write(journal, end_of(journal), b"what only version 2 can read")
    before = everything_in(valkey_server)

    old.process.send_signal(signal.SIGCONT)
    for command in ("append", "save", "read", "load"):
        assert old.ask(command, "feed") == "Deleted", command
    assert old.ask("open", "feed") == "StoreError"
    for call in (lambda: feed.update(decision.id, 1), lambda: caller.create_bandit("feed")):
        with pytest.raises(BetabucketError):
            call()
    assert totals(old.client.create_bandit("plain")) == (0, 0)
    old.client.delete_bandit("plain")
    old.stop()
    assert everything_in(valkey_server) == before


def test_features_wait_for_the_last_released_server(old, replica, valkey_url):
    new = replica(valkey_url).client
    with pytest.raises(ConflictError, match=STEP):
        new.create_bandit("new", ["a"], Features(["device"]))
    with pytest.raises(ServerError, match="upgrade"):
        old.client.create_bandit("new", ["a"], Features(["device"]))
    assert old.client.list_bandits() == ["feed"]
    open_id = old.client.bandit("feed").select().id

    old.stop()
    create = partial(new.create_bandit, "new", ["a"], Features(["device"]))
    featured = wait_until(create, tolerating=ConflictError)
    assert featured.update(featured.select({"device": "ios"}).id, 1) == "applied"
    assert new.bandit("feed").update(open_id, 1) == "applied"


def test_buckets_are_named_beside_a_released_server(old, replica, valkey_url):
    ours = replica(valkey_url).client.create_bandit("hashed", ["a"], Hashed(["f"], 8))
    ours.update_batch(ours.select_batch({"f": ["foo"] * 20}).ids, 1)
    ours.analysis()
    theirs = old.client.bandit("hashed")
    assert theirs.update(ours.select({"f": "foo"}).id, 0) == "applied"
    assert totals(theirs) == totals(ours) == (21, 20)
    assert replica(valkey_url).client.bandit("hashed").analysis().buckets[0].contexts == ["f=foo"]


def test_times_wait_for_the_last_released_server_and_ranges_begin_at_the_upgrade(
    old, replica, valkey_url
):
    feed = replica(valkey_url).client.bandit("feed")
    with pytest.raises(ConflictError, match=STEP):
        feed.record([None], ["a"], 1, 1, occurred_at=datetime(2025, 1, 1, tzinfo=UTC))
    assert sum(feed.analysis().timeline.trials) == 1
    created_at = feed.info().created_at
    last_day = feed.analysis(since=timedelta(days=1))
    assert last_day.time_range.since >= created_at
    assert "after this bandit's upgrade" in last_day.findings[0].detail
    with pytest.raises(InvalidRequestError, match="after its upgrade"):
        feed.analysis(until=timedelta(days=1))
