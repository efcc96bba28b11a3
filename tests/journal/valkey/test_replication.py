"""A primary with replicas: what is acknowledged, and how a new primary is found."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from betabucket_server.journal.contract import StoreError, StoreUnavailable, Unreplicated
from betabucket_server.journal.valkey.store import ValkeyStore
from tests.faults.proxy import Proxy
from tests.journal.journals import (
    contents,
    everything_in,
    once_available,
    start,
    start_replicated,
    write,
)
from tests.valkey_groups import SERVICE, SentinelGroup, ValkeyGroup, cut_off, follow, in_step
from tests.valkey_servers import HOST, ValkeyServer, freeze, wait_until


def written(store):
    return set(once_available(lambda: contents(store))["feed"][1])


def test_once_the_replica_is_gone_nothing_is_written_until_it_is_written_off(opened, own_valkey):
    group = own_valkey(ValkeyGroup)
    primary, replica = group.servers
    journal, first = start_replicated(opened(group.url))
    cut_off(replica, primary)
    with pytest.raises(Unreplicated):
        journal.append(first, [b"in doubt"])

    restarted, before = opened(group.url), everything_in(primary)
    for call in (
        lambda: journal.append(first, [b"refused"]),
        lambda: restarted.open("feed").append(first, [b"refused"]),
        lambda: restarted.create("new", 0, {}),
        lambda: restarted.replace("feed", 0, {}),
        lambda: restarted.delete("feed"),
        lambda: restarted.delete("absent"),
        lambda: journal.confirm(first),
    ):
        with pytest.raises(Unreplicated, match="has 0 of 1 replicas") as refusal:
            call()
    assert everything_in(primary) == before

    write(opened(group.url, accept_failover_loss=True).open("feed"), first, b"at a risk")
    primary.client.delete(str(refusal.value).partition("DEL ")[2].partition(";")[0])
    write(journal, first, b"alone")
    assert written(restarted) == {b"in doubt", b"at a risk", b"alone"}


def test_a_replica_counts_though_it_left_before_the_first_write(opened, own_valkey):
    group = own_valkey(ValkeyGroup)
    opened(group.url).close()
    cut_off(*reversed(group.servers))
    with pytest.raises(Unreplicated):
        start(opened(group.url))


def test_every_replica_must_hold_a_write_and_a_silent_one_is_waited_for_once(
    opened, own_valkey, monkeypatch
):
    group = own_valkey(ValkeyGroup, replicas=2)
    primary, _, silent = group.servers
    store = opened(group.url)
    journal, first = start_replicated(store)
    freeze(silent.process)
    monkeypatch.setattr("betabucket_server.journal.valkey.primary._WAIT_MILLISECONDS", 50)
    primary.client.config_resetstat()
    for payload in (b"in doubt", b"refused"):
        with pytest.raises(Unreplicated, match="of 2 replicas"):
            journal.append(first, [payload])
    assert primary.client.info("commandstats")["cmdstat_wait"]["calls"] == 1
    with pytest.raises(Unreplicated):
        opened(group.url).open("feed").confirm(journal.read(first)[-1].position)

    monkeypatch.undo()
    silent.kill()
    once_available(lambda: write(journal, first, b"with the other"))
    assert written(store) == {b"in doubt", b"with the other"}


def test_a_silent_replica_counts_though_the_primary_is_looked_up_during_the_wait(
    opened, own_valkey
):
    group = own_valkey(ValkeyGroup, replicas=2)
    primary, _, silent = group.servers
    store = opened(group.url)
    journal, first = start_replicated(store)
    freeze(silent.process)
    with ThreadPoolExecutor(1) as pool:
        appending = pool.submit(journal.append, first, [b"in doubt"])
        wait_until(lambda: primary.client.info("clients")["blocked_clients"])
        store.names()
        (waiting,) = (each["id"] for each in primary.client.client_list() if each["cmd"] == "wait")
        primary.client.client_unblock(waiting)
        assert isinstance(appending.exception(), Unreplicated)


def test_writes_go_on_after_a_busy_primary_restarts_and_counts_from_zero(opened, own_valkey):
    primary, replica = own_valkey(ValkeyGroup).servers
    journal, first = start_replicated(opened(primary.url))
    cut_off(replica, primary)
    with pytest.raises(Unreplicated):
        journal.append(first, [bytes(1_000_000)])
    primary.restart()
    replica.client.config_set("masterauth", "")
    wait_until(lambda: in_step(replica, primary))

    def write_behind_other_traffic():
        primary.client.publish("other traffic", "which the replica has yet to acknowledge")
        write(journal, first, b"after")

    once_available(write_behind_other_traffic)


def test_a_primary_whose_replica_was_promoted_is_not_kept_going_by_another(opened, own_valkey):
    group = own_valkey(SentinelGroup, replicas=2)
    primary, promoted, _ = group.servers
    journal, first = start_replicated(opened(group.url))
    cut_off(promoted, primary)  # or the Sentinel would soon put it back
    promoted.client.replicaof("NO", "ONE")
    for each in (journal, journal, opened(group.url).open("feed")):
        with pytest.raises(Unreplicated, match="of 2 replicas"):
            each.append(first, [b"lost"])


def test_sentinels_are_followed_and_may_then_be_down(opened, own_valkey):
    logins = {"password": "of data", "masterauth": "of data"}
    group = own_valkey(SentinelGroup, **logins, sentinel={"password": "hunter2", "tls": True})
    dead = own_valkey(ValkeyServer, sentinel=True)
    url = group.url.replace("@", f"@{HOST}:{dead.port},")
    dead.kill()
    writer, reader = (opened(url, ValkeyStore, survey_interval=0.1) for _ in range(2))
    journal, first = start_replicated(writer)
    end = once_available(lambda: write(journal, first, b"before"))
    for wrong, reason in (("hunter2", "invalid username-password"), (SERVICE, "No master found")):
        with pytest.raises(StoreError, match=reason) as refusal:
            opened(group.url.replace(wrong, "hunter3" if wrong == "hunter2" else "typo"))
        assert "hunter" not in str(refusal.value)

    group.fail_over_to(group.servers[1])
    end = once_available(lambda: write(journal, end, b"after"))
    assert written(reader) == {b"before", b"after"}
    group.sentinel.kill()
    start_replicated(writer, "later")
    wait_until(lambda: "later" in reader.changes(1), tolerating=StoreUnavailable)


@pytest.mark.parametrize(
    "old_primary",
    ["becomes a replica", "runs on", pytest.param("hangs", marks=pytest.mark.valkey_hangs)],
)
def test_an_endpoint_is_followed_to_its_new_primary(opened, own_valkey, cleanup, old_primary):
    old, new, other = own_valkey(ValkeyGroup, replicas=2).servers
    endpoint = cleanup.enter_context(Proxy(old.port))
    url = f"valkey://{endpoint.address}"
    store = once_available(lambda: opened(url, ValkeyStore, survey_interval=0.1))
    journal, first = start_replicated(store)
    end = once_available(lambda: write(journal, first, b"before"))

    new.client.replicaof("NO", "ONE")
    follow(other, new)
    if old_primary == "becomes a replica":
        follow(old, new)
    elif old_primary == "hangs":
        freeze(old.process)
    endpoint.lead_to(new.port)

    def write_and_watch():
        store.changes(0.1)
        write(journal, end, b"after")

    once_available(write_and_watch)
    assert written(once_available(lambda: opened(new.url))) == {b"before", b"after"}

    def subscribers():
        store.changes(0.1)
        return new.client.pubsub_numsub("betabucket:changes:0")[0][1]

    wait_until(lambda: subscribers() == 2, tolerating=StoreUnavailable)
