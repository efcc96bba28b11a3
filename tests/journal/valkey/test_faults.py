"""Valkey dies, stalls, fills up, loses writes, and moves journals between nodes."""

import shutil
import signal

import pytest
from valkey.crc import key_slot

from betabucket_server.journal.contract import RolledBack, StoreUnavailable, Unreplicated
from betabucket_server.journal.valkey.store import ValkeyStore
from tests.journal.journals import (
    contents,
    once_available,
    payloads,
    start,
    start_replicated,
    write,
)
from tests.valkey_groups import in_step
from tests.valkey_servers import (
    HOST,
    ValkeyCluster,
    ValkeyServer,
    cluster_command,
    freeze,
    wait_until,
)


def test_calls_fail_while_valkey_is_down_and_work_when_it_is_back(opened, own_valkey):
    server = own_valkey(ValkeyServer)
    store = opened(server.url)
    journal, first = start(store, state=b"state")
    end = write(journal, first, b"before")
    server.kill()
    for call in (lambda: journal.append(end, [b"lost"]), store.names, lambda: store.changes(0)):
        with pytest.raises(StoreUnavailable, match=f"Valkey at {HOST}:{server.port}"):
            call()
    assert store.now() > 0
    server.start()
    write(journal, end, b"after")
    assert contents(store) == {"feed": ({"state": b"state"}, [b"before", b"after"])}
    assert store.changes(30) == {"feed"}


@pytest.mark.valkey_hangs
def test_an_append_that_timed_out_is_not_sent_again_and_is_read_back(opened, own_valkey):
    server = own_valkey(ValkeyServer)
    journal, first = start(opened(server.url))
    end = write(journal, first, b"loads the script")
    freeze(server.process)
    with pytest.raises(StoreUnavailable, match="Timeout"):
        journal.append(end, [b"in doubt"])
    with pytest.raises(StoreUnavailable, match="has stopped answering"):
        journal.append(end, [b"refused with no second wait"])
    server.process.send_signal(signal.SIGCONT)
    wait_until(lambda: journal.read(end), tolerating=StoreUnavailable)
    assert payloads(journal.append(end, [b"next"])) == [b"in doubt", b"next"]


def test_a_full_valkey_refuses_appends_whole_and_serves_reads(opened, own_valkey):
    server = own_valkey(ValkeyServer)
    journal, first = start(opened(server.url))
    end = write(journal, first, b"before")
    server.client.config_set("maxmemory", 1)
    with pytest.raises(StoreUnavailable, match="maxmemory"):
        journal.append(end, [b"one", b"two"])
    assert payloads(journal.read(first)) == [b"before"]
    server.client.config_set("maxmemory", 0)
    assert payloads(journal.append(end, [b"one", b"two"])) == [b"one", b"two"]


def test_a_reader_ahead_of_a_rollback_diverges_even_once_its_number_is_reused(
    opened, own_valkey, tmp_path
):
    server = own_valkey(ValkeyServer)
    store = opened(server.url)
    journal, first = start(store)
    kept = write(journal, first, b"kept")
    earlier = shutil.copytree(server.folder, tmp_path / "earlier")
    lost = write(journal, kept, b"same bytes")
    server.restart_from(earlier)

    assert store.changes(30) == {"feed"}
    for _ in range(3):
        with pytest.raises(RolledBack):
            journal.read(lost)
        with pytest.raises(RolledBack):
            journal.append(lost, [b"built on sand"])
        kept = write(journal, kept, b"same bytes")


def test_replicas_go_on_after_a_cluster_failover(opened, own_valkey):
    cluster = own_valkey(ValkeyCluster, replicas=1, node_timeout_ms=60_000)
    # "b" is on the first node: the only one in the URL, and the one that is subscribed to.
    primary = cluster.primary_of("b")
    writer, replica = (opened(primary.url, ValkeyStore, survey_interval=3600) for _ in range(2))
    journal, first = start_replicated(writer, "b")
    end = once_available(lambda: write(journal, first, b"before"))
    (successor,) = (each for each in cluster.servers if in_step(each, primary))
    primary.kill()

    with pytest.raises(StoreUnavailable):
        journal.append(end, [b"lost"])
    cluster_command(successor, "FAILOVER", "TAKEOVER")
    once_available(journal.last_sequence)
    with pytest.raises(Unreplicated):
        journal.append(end, [b"with no replica yet"])
    primary.start()
    end = once_available(lambda: write(journal, end, b"after"))
    cluster.wait_until_healthy()
    assert wait_until(lambda: replica.changes(1), tolerating=StoreUnavailable) == {"b"}
    assert set(contents(replica)["b"][1]) == {b"before", b"after"}
    start_replicated(writer, "later")
    assert wait_until(lambda: "later" in replica.changes(1), tolerating=StoreUnavailable)


def test_a_journal_is_followed_to_another_node(opened, own_valkey):
    cluster = own_valkey(ValkeyCluster, node_timeout_ms=15_000)
    store = opened(cluster.url)
    journal, first = start(store, "b", state=b"state")
    end = write(journal, first, b"before")
    source, target, _ = cluster.servers
    slot, target_id = key_slot(b"b"), cluster_command(target, "MYID")

    cluster_command(target, "SETSLOT", slot, "IMPORTING", cluster_command(source, "MYID"))
    cluster_command(source, "SETSLOT", slot, "MIGRATING", target_id)
    source.client.migrate(HOST, target.port, source.client.keys(), 0, 10_000)
    end = write(journal, end, b"during")
    for server in (target, source):
        cluster_command(server, "SETSLOT", slot, "NODE", target_id)
    write(journal, end, b"after")

    assert source.client.keys() == []
    assert contents(store) == {"b": ({"state": b"state"}, [b"before", b"during", b"after"])}
