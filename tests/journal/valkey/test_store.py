"""Replicas on a healthy Valkey: what they hear of each other, and what stays in the keys."""

import time

import pytest

from betabucket_server.journal.contract import Corrupt, Diverged
from betabucket_server.journal.manifest import STEP_ITEMS
from betabucket_server.journal.valkey.keys import Keys
from betabucket_server.journal.valkey.node import Node
from betabucket_server.journal.valkey.store import ValkeyStore
from tests.journal.journals import contents, payloads, read_all, start, write
from tests.valkey_servers import wait_until

STATE, ENTRIES, PIECES = (f"betabucket:{{feed}}:{kind}" for kind in ("state", "entries", "pieces"))
NEVER = 3600


@pytest.fixture
def client(valkey_server, valkey_url):
    return valkey_server.client


@pytest.mark.parametrize("url", ["valkey_url", "valkey_cluster_url"])
def test_a_replica_is_told_of_each_create_append_and_delete(request, opened, url):
    url = request.getfixturevalue(url)
    writer, replica = (opened(url, ValkeyStore, survey_interval=NEVER) for _ in range(2))
    for name in ("a", "b", "c"):  # One on each node of the Cluster.
        journal, first = start(writer, name)
        assert replica.changes(30) == {name}
        write(journal, first, b"news")
        assert replica.changes(30) == {name}
        assert payloads(replica.open(name).read(first)) == [b"news"]
        writer.delete(name)
        assert replica.changes(30) == {name}
    assert writer.changes(0) == set()


def test_waiting_for_changes_sends_nothing(opened, valkey_url, client):
    store = opened(valkey_url, ValkeyStore, survey_interval=NEVER)
    start(store)
    client.config_resetstat()
    store.changes(0.25)
    assert set(client.info("commandstats")) == {"cmdstat_config|resetstat"}


def test_a_change_that_sent_no_notice_is_found(opened, valkey_url, client):
    start(opened(valkey_url))
    replica = opened(valkey_url, ValkeyStore, survey_interval=0.05)
    assert replica.changes(0.15) == set()
    client.flushall()
    assert replica.changes(30) == {"feed"}


def test_a_write_made_while_the_subscription_was_cut_is_found(opened, valkey_url, client):
    journal, first = start(opened(valkey_url))
    replica = opened(valkey_url, ValkeyStore, survey_interval=NEVER)
    client.client_kill_filter(_type="pubsub")
    write(journal, first, b"unheard")
    assert replica.changes(30) == {"feed"}


def test_an_append_is_one_command_and_gets_no_payload_back(opened, valkey_url, client):
    journal, first = start(opened(valkey_url))
    end = write(journal, first, b"loads the script")
    client.config_resetstat()
    write(journal, end, bytes(50_000))
    stats = client.info("all")
    assert stats["cmdstat_evalsha"]["calls"] == 1
    assert stats["total_net_output_bytes"] < 200


def test_a_replica_just_behind_a_snapshot_reads_on(opened, valkey_url):
    journal, first = start(opened(valkey_url, ValkeyStore, slack=NEVER))
    end = first
    for payload in (b"one", b"two"):
        end = write(journal, end, payload)
        journal.save(end, {}, since=0)
    assert payloads(journal.read(first)) == [b"one", b"two"]


def test_what_snapshots_replaced_leaves_the_keys_with_no_further_write(opened, valkey_url, client):
    store = opened(valkey_url, ValkeyStore, slack=0.1, survey_interval=0.05)
    journal, first = start(store, state=b"alice")
    end = first
    for _ in range(2):
        end = write(journal, end, b"alice")
        journal.save(end, {"state": b"nobody"}, since=0)
    write(journal, end, b"bob")

    def is_trimmed():
        store.changes(0.05)
        return client.xlen(ENTRIES) == 1

    wait_until(is_trimmed)
    assert not any(b"alice" in client.dump(key) for key in client.scan_iter())
    assert payloads(journal.read(end)) == [b"bob"]
    with pytest.raises(Diverged):
        journal.read(first)


def test_a_long_stream_is_trimmed_too(opened, valkey_url, client):
    journal, first = start(opened(valkey_url, ValkeyStore, slack=0))
    entries = journal.append(first, [b"entry"] * (STEP_ITEMS + 20))
    journal.save(entries[9].position, {}, since=0)
    assert client.xlen(ENTRIES) == STEP_ITEMS + 10
    assert read_all(journal, entries[9].position) == entries[10:]


def test_a_delete_leaves_only_its_time_and_that_for_a_week(opened, valkey_url, client):
    store = opened(valkey_url)
    write(*start(store, state=b"state"), b"entry")
    assert {client.ttl(key) for key in (STATE, ENTRIES, PIECES)} == {-1}
    store.delete("feed")
    (trace,) = client.keys()
    assert client.get(trace).isdigit()
    assert 6 * 86_400 < client.ttl(trace) <= 7 * 86_400


def test_the_next_snapshot_drops_the_pieces_of_a_crashed_one(opened, valkey_url, client):
    journal, first = start(opened(valkey_url), state=b"kept")
    client.hset(PIECES, "1", b"orphan")
    journal.save(write(journal, first, b"entry"), {"state": None}, since=0)
    assert client.hvals(PIECES) == [b"kept"]


def test_a_load_overtaken_by_a_save_returns_the_new_snapshot(opened, valkey_url, monkeypatch):
    journal, first = start(opened(valkey_url), kept=b"kept", state=b"old")
    end = write(journal, first, b"entry")
    fetch = Keys.pieces

    def save_then_fetch(keys, ids):
        journal.save(end, {"kept": None, "state": b"new"}, since=0)
        return fetch(keys, ids)

    monkeypatch.setattr(Keys, "pieces", save_then_fetch)
    assert opened(valkey_url).open("feed").load() == (end, {"kept": b"kept", "state": b"new"})


@pytest.mark.parametrize("wrong", range(3))
def test_one_wrong_clock_in_a_cluster_is_outvoted(opened, valkey_cluster, monkeypatch, wrong):
    call = Node.call

    def skewed(node, *command):
        is_wrong = command == ("TIME",) and node.address.port == valkey_cluster.servers[wrong].port
        return [b"4000000000", b"0"] if is_wrong else call(node, *command)

    monkeypatch.setattr(Node, "call", skewed)
    assert opened(valkey_cluster.url).now() == pytest.approx(time.time(), abs=60)


def test_databases_are_separate_stores(opened, valkey_url):
    one, other = opened(f"{valkey_url}/1"), opened(f"{valkey_url}/2")
    start(one)
    assert (one.names(), other.names(), other.changes(0.05)) == (["feed"], [], set())


def replace_last_entry(client):
    ((entry_id, fields),) = client.xrevrange(ENTRIES, count=1)
    earlier = client.xrange(ENTRIES)[:-1]
    client.delete(ENTRIES)
    for row in [*earlier, (entry_id, {**fields, b"data": b"wrong"})]:
        client.xadd(ENTRIES, row[1], id=row[0])


@pytest.mark.parametrize(
    "damage",
    [
        replace_last_entry,
        lambda client: client.xdel(ENTRIES, client.xrange(ENTRIES)[1][0]),
        lambda client: client.delete(ENTRIES),
        lambda client: client.delete(PIECES),
        lambda client: client.hset(PIECES, client.hkeys(PIECES)[0], b"wrong"),
        lambda client: client.hset(STATE, "manifest", b"not a manifest"),
        lambda client: client.hdel(STATE, "head"),
    ],
)
def test_damage_is_reported(opened, valkey_url, client, damage):
    store = opened(valkey_url)
    write(*start(store, state=b"state"), b"one", b"two", b"three")
    damage(client)
    with pytest.raises(Corrupt):
        contents(store)
