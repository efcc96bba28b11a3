"""A replica that cannot read an entry stops serving its bandit, rather than differ from others."""

import logging
import threading
from urllib.request import urlopen

import grpc
import numpy as np
import pytest

from betabucket import Client, UnavailableError
from betabucket.v1 import bandit_service_pb2 as api
from betabucket.v1.bandit_service_pb2_grpc import BanditServiceStub
from betabucket_server.model.format import codec, events, migrations
from betabucket_server.model.state.bandit import Bandit
from betabucket_server.service.learning import updating
from tests.operating import channel_to, health_of
from tests.replicas import totals
from tests.valkey_servers import wait_until

CONFIGURED = {"event": "Configured", "time": 0.0, "settings": {}, "expected": None, "tag": 1}
FROM_A_LATER_RELEASE = {
    "version": codec.encode({"event": "Tick", "time": 0.0}, migrations.VERSION + 1),
    "event": codec.encode({"event": "Teleported", "time": 0.0}, 1),
    "field": codec.encode({"event": "Tick", "time": 0.0, "backwards": True}, 1),
    "setting": codec.encode(CONFIGURED | {"fields": ["mood"]}, 1),
    "range": codec.encode(CONFIGURED | {"fields": ["half_life"], "settings": {"half_life": 0}}, 1),
}


def append(store, name, payload):
    journal = store.open(name)
    position, _ = journal.load()
    return journal.append(position, [payload])[-1].position


def refusal_of_a_select(address, name):
    with channel_to(address) as channel:
        try:
            BanditServiceStub(channel).Select(api.SelectRequest(bandit=name), timeout=30)
        except grpc.RpcError as error:
            return error


@pytest.mark.parametrize("unknown", FROM_A_LATER_RELEASE)
def test_it_stops_and_says_so_in_health_log_and_metrics(replica, valkey_url, caplog, unknown):
    server, later = replica(valkey_url, metrics="0"), replica(valkey_url)
    feed, other = (server.client.create_bandit(name, ["a", "b"]) for name in ("feed", "other"))
    feed.update(feed.select().id, 1)
    assert health_of(server.address, "betabucket.bandits") == "SERVING"

    append(later.store, "feed", FROM_A_LATER_RELEASE[unknown])
    wait_until(lambda: "bandit feed cannot be served" in caplog.text)

    error = refusal_of_a_select(server.address, "feed")
    assert error.code() == grpc.StatusCode.UNAVAILABLE
    assert "upgrade betabucket" in error.details()
    assert health_of(server.address, "betabucket.bandits") == "NOT_SERVING"
    assert any(record.levelno == logging.ERROR for record in caplog.records)
    with urlopen(f"http://{server.server.metrics_address}/metrics") as metrics:
        assert b"betabucket_unreadable_bandits 1.0" in metrics.read()
    assert health_of(server.address) == "SERVING"
    assert other.update(other.select().id, 1) == "applied"


def test_it_writes_nothing_after_the_entry_and_can_still_delete_the_bandit(replica, valkey_url):
    server, later = replica(valkey_url), replica(valkey_url)
    feed = server.client.create_bandit("feed", ["a", "b"])
    feed.update(feed.select().id, 1)
    waiting = feed.select().id
    end = append(later.store, "feed", FROM_A_LATER_RELEASE["setting"])
    wait_until(lambda: server.server.registry.stopped() == ["feed"])

    with Client(server.address, timeout=0.3) as impatient, pytest.raises(UnavailableError):
        impatient.bandit("feed")
    with channel_to(server.address) as channel, pytest.raises(grpc.RpcError):
        BanditServiceStub(channel).Update(api.UpdateRequest(bandit="feed", id=waiting, reward=1))
    assert later.store.open("feed").last_sequence() == end.sequence

    server.client.delete_bandit("feed")
    assert health_of(server.address, "betabucket.bandits") == "SERVING"
    assert totals(server.client.create_bandit("feed", ["a"])) == (0, 0)


def test_it_stops_at_an_entry_that_breaks_the_fold(replica, valkey_url):
    server, later = replica(valkey_url), replica(valkey_url)
    server.client.create_bandit("feed", ["a", "b"])
    server.deaf, live = True, server.live()
    append(later.store, "feed", codec.encode(events.ArmsFirstShown(0.0, 0, np.array([99])), 1))

    with pytest.raises(IndexError):
        live.catch_up()
    assert server.server.registry.stopped() == ["feed"]
    assert refusal_of_a_select(server.address, "feed") is not None
    assert health_of(server.address, "betabucket.bandits") == "NOT_SERVING"


def test_a_fold_that_breaks_off_once_is_never_served_from(server, client, monkeypatch):
    feed = client.create_bandit("feed", ["a"])
    decision, broken, apply = feed.select(), server.live("feed"), Bandit.apply

    def half_done(bandit, event):
        monkeypatch.undo()
        apply(bandit, events.ArmsAdded(event.time, ["left over"], None, 1, None))
        raise MemoryError

    monkeypatch.setattr(Bandit, "apply", half_done)
    with pytest.raises(MemoryError):
        updating.update(broken, [decision.id], np.ones(1))
    assert feed.select(exclude=["a"]).arm is None
    assert totals(feed) == (1, 1)


def test_a_snapshot_asked_for_during_a_fold_waits_for_it(server, client, monkeypatch):
    feed = client.create_bandit("feed", ["a"])
    decision, live, apply = feed.select(), server.live("feed"), Bandit.apply
    saver = threading.Thread(target=live.save_snapshot)

    def slowly(bandit, event):
        monkeypatch.undo()
        saver.start()
        saver.join(0.2)
        return apply(bandit, event)

    monkeypatch.setattr(Bandit, "apply", slowly)
    feed.update(decision.id, 1)
    saver.join()
    assert server.running.registry.store.open("feed").snapshot_sequence() > 0


def test_a_server_starts_with_its_other_bandits(server, client):
    for name in ("feed", "other"):
        client.create_bandit(name, ["a"])
    append(server.running.registry.store, "feed", FROM_A_LATER_RELEASE["event"])
    server.restart()
    assert refusal_of_a_select(server.address, "feed").code() == grpc.StatusCode.UNAVAILABLE
    assert refusal_of_a_select(server.address, "other") is None
    assert health_of(server.address, "betabucket.bandits") == "NOT_SERVING"
