"""Format versions on a Valkey that servers of several releases share."""

from contextlib import contextmanager

import pytest

from betabucket_server.journal.contract import (
    FORMAT_VERSION,
    OlderServers,
    StoreUnavailable,
    TooNew,
)
from tests.journal.journals import contents, everything_in, start, start_replicated, write
from tests.valkey_servers import ValkeyCluster, ValkeyServer, wait_until

STATE = "betabucket:{feed}:state"


@contextmanager
def older_server(node, database=0):
    """All that Valkey sees of an idle server that reads only version 1."""
    channel = f"betabucket:changes:{database}"
    before = node.client.pubsub_numsub(channel)
    with node.client.pubsub() as subscription:
        subscription.subscribe(channel)
        assert subscription.get_message(timeout=30)
        yield
    wait_until(lambda: node.client.pubsub_numsub(channel) == before)


def test_version_2_waits_for_older_servers_to_go(opened, valkey_url, valkey_server):
    store, _peer = opened(valkey_url), opened(valkey_url)
    with older_server(valkey_server), older_server(valkey_server):
        journal, _ = start(store, state=b"plain")
        before = everything_in(valkey_server)
        for call in (
            lambda: journal.require_version(2),
            lambda: store.create("new", 0, {"state": b"new"}, version=2),
            lambda: store.replace("feed", 0, {"state": b"new"}, version=2),
        ):
            with pytest.raises(OlderServers, match=r"upgrade or stop the 2 servers.*then retry"):
                call()
        assert everything_in(valkey_server) == before
    assert valkey_server.client.hget(STATE, "format") == b"1"
    with older_server(valkey_server, database=1):
        journal.require_version(2)
    assert valkey_server.client.hget(STATE, "format") == b"2"


def test_an_older_server_that_comes_later_holds_up_nothing(opened, valkey_url, valkey_server):
    journal, first = start(opened(valkey_url))
    opened(valkey_url).open("feed").require_version(2)
    with older_server(valkey_server):
        journal.require_version(2)
        assert write(journal, first, b"new").sequence == 1


def test_older_servers_are_counted_once_on_every_node_of_a_cluster(opened, own_valkey):
    cluster = own_valkey(ValkeyCluster, replicas=1, node_timeout_ms=15_000)
    # So each node is known by two addresses.
    journal, _ = start_replicated(opened(cluster.url.replace("127.0.0.1", "localhost")))
    for node in cluster.servers:
        with older_server(node), pytest.raises(OlderServers, match="the 1 server of"):
            journal.require_version(2)
    cluster.servers[-1].kill()
    journal.require_version(2)
    assert cluster.primary_of("feed").client.hget(STATE, "format") == b"2"


def test_a_user_who_may_not_count_servers_is_told_the_permission(opened, own_valkey):
    server = own_valkey(ValkeyServer)
    server.client.execute_command("ACL", "SETUSER", "default", "-pubsub")
    journal, _ = start(opened(server.url))
    with pytest.raises(OlderServers, match=r"\+pubsub\|numsub"):
        journal.require_version(2)
    server.client.execute_command("ACL", "SETUSER", "default", "+pubsub|numsub")
    journal.require_version(2)


def test_no_other_refusal_is_blamed_on_permissions(opened, own_valkey):
    journal, _ = start(opened(own_valkey(ValkeyServer, rename_command=("PUBSUB", "")).url))
    with pytest.raises(StoreUnavailable, match="unknown command") as refusal:
        journal.require_version(2)
    assert "allow" not in str(refusal.value)


@pytest.mark.parametrize("call", ["append", "save"])
def test_a_raise_that_a_failover_undid_is_made_again_with_the_next_write(
    opened, valkey_url, valkey_server, call
):
    client = valkey_server.client
    journal, first = start(opened(valkey_url))
    end = write(journal, first, b"plain")
    before = client.hgetall(STATE)
    journal.require_version(2)
    raised = client.hmget(STATE, "id", "format")
    client.hset(STATE, mapping=before)
    assert journal.append(end, [b"new"]) if call == "append" else journal.save(end, {}, since=0)
    assert client.hmget(STATE, "id", "format") == raised != [before[b"id"], b"1"]


def test_a_later_version_shuts_out_a_server_that_has_the_journal_open(
    opened, valkey_url, valkey_server
):
    store, client = opened(valkey_url), valkey_server.client
    journal, first = start(store)
    end = write(journal, first, b"entry")
    client.hset(STATE, "format", FORMAT_VERSION + 1)
    before = everything_in(valkey_server)
    for call in (
        lambda: store.open("feed"),
        journal.load,
        journal.last_sequence,
        journal.trim,
        lambda: journal.read(first),
        lambda: journal.append(end, [b"late"]),
        lambda: journal.save(end, {"state": b"late"}, since=0),
        lambda: journal.require_version(2),
    ):
        with pytest.raises(TooNew, match="upgrade betabucket"):
            call()
    assert everything_in(valkey_server) == before
    assert store.delete("feed")
    assert contents(store) == {}
