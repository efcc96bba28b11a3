"""Valkey is down, hangs, is out of one server's reach, or loses a reply."""

import signal

import grpc
import pytest

from betabucket import Client, UnavailableError, UpdateStatus
from betabucket.v1 import bandit_service_pb2 as api
from betabucket.v1.bandit_service_pb2_grpc import BanditServiceStub
from betabucket_server.journal.valkey.journal import ValkeyJournal
from tests.faults.proxy import Proxy
from tests.replicas import eventually, totals
from tests.valkey_servers import ValkeyCluster, freeze, require_valkey, wait_until


@pytest.fixture
def proxy(valkey_url, valkey_server, cleanup):
    return cleanup.enter_context(Proxy(valkey_server.port))


@pytest.fixture
def code_of(cleanup):
    """Makes one attempt, where the client would go on trying."""

    def attempt(address, request):
        stub = BanditServiceStub(cleanup.enter_context(grpc.insecure_channel(address)))
        with pytest.raises(grpc.RpcError) as failure:
            getattr(stub, type(request).__name__.removesuffix("Request"))(request, timeout=30)
        return failure.value.code()

    return attempt


@pytest.mark.parametrize("fault", ["dies", pytest.param("hangs", marks=pytest.mark.valkey_hangs)])
def test_without_valkey_selects_and_reads_go_on_and_writes_fail_until_it_is_back(
    replica, breakable_valkey, code_of, fault
):
    server = replica(breakable_valkey.url)
    plain = server.client.create_bandit("plain", ["a"])
    windowed = server.client.create_bandit("windowed", ["a"], attribution_window=3600)
    first = plain.select("known")
    windowed.select("known")
    if fault == "dies":
        breakable_valkey.kill()
    else:
        freeze(breakable_valkey.process)

    unwritten = [windowed.select("known"), plain.select("new")]
    assert [(each.arm, each.id) for each in unwritten] == [("a", None)] * 2
    during = plain.select("known")
    assert server.client.list_bandits() == ["plain", "windowed"]
    assert [arm.name for arm in server.client.bandit("plain").arms()] == ["a"]
    assert totals(plain) == (0, 0)
    for request in (
        api.UpdateRequest(bandit="plain", id=first.id, reward=1),
        api.AddArmsRequest(bandit="plain", names=["b"]),
        api.CreateBanditRequest(bandit="another"),
        api.DeleteBanditRequest(bandit="plain"),
    ):
        assert code_of(server.address, request) == grpc.StatusCode.UNAVAILABLE

    if fault == "dies":
        breakable_valkey.start()
    else:
        breakable_valkey.process.send_signal(signal.SIGCONT)
    eventually(lambda: windowed.select("known").id)
    assert plain.update_batch([first.id, during.id], 1).counts == {UpdateStatus.APPLIED: 2}
    # The select that met the fault may have been written, and was then taken back.
    eventually(lambda: windowed.posteriors().pending.sum() == 2)


@pytest.mark.valkey_hangs
def test_a_valkey_that_hangs_is_waited_for_once_however_many_bandits_there_are(
    replica, breakable_valkey, monkeypatch
):
    server = replica(breakable_valkey.url)
    bandits = [server.client.create_bandit(f"bandit-{number}", ["a"]) for number in range(20)]
    freeze(breakable_valkey.process)
    assert bandits[0].select("new").id is None
    sent = []
    monkeypatch.setattr("valkey.ConnectionPool.get_connection", lambda *call: sent.append(call))
    assert [each.select("new").id for each in bandits] == [None] * 20
    assert not sent


@pytest.mark.valkey_hangs
def test_a_shard_that_hangs_does_not_stop_the_others(replica, cleanup, tmp_path):
    require_valkey()
    cluster = cleanup.enter_context(ValkeyCluster(tmp_path, node_timeout_ms=60_000))
    one, other = replica(cluster.url), replica(cluster.url)
    stuck, sound = (one.client.create_bandit(name, ["a"]) for name in "ba")
    followed = other.client.bandit("a")
    assert cluster.primary_of("a") is not cluster.primary_of("b")
    freeze(cluster.primary_of("b").process)
    assert stuck.select("new").id is None
    assert sound.update(eventually(lambda: sound.select("new").id), 1) == UpdateStatus.APPLIED
    assert totals(followed) == (1, 1)


def test_a_server_that_is_cut_off_leaves_what_it_cannot_know_to_the_others(
    replica, valkey_url, proxy, code_of
):
    sound, cut_off = replica(valkey_url), replica(f"valkey://{proxy.address}")
    feed = sound.client.create_bandit("feed", ["a"])
    cut_off.client.bandit("feed")
    proxy.refuse()
    feed.add_arms(["b"])
    request = api.SelectRequest(bandit="feed", candidates={"names": ["b"]})
    assert code_of(cut_off.address, request) == grpc.StatusCode.UNAVAILABLE

    with Client([cut_off.address, sound.address], timeout=30) as client:
        either = client.bandit("feed")
        for _ in range(4):
            assert either.update(either.select(candidates=["b"]).id, 1) == UpdateStatus.APPLIED
    proxy.mend()
    wait_until(lambda: cut_off.state().arms.table["trials"].sum() == 4)


def test_an_update_whose_reply_was_lost_counts_once(replica, proxy):
    feed = replica(f"valkey://{proxy.address}").client.create_bandit("feed", ["a"])
    decision = feed.select()
    cut = proxy.cut_at(reply=True, containing=b"Reported")
    assert feed.update(decision.id, 1) == UpdateStatus.DUPLICATE
    assert cut.is_set()
    assert totals(feed) == (1, 1)


def test_exposures_whose_reply_was_lost_do_not_become_failures(replica, proxy):
    server = replica(f"valkey://{proxy.address}")
    feed = server.client.create_bandit("feed", ["a"], attribution_window=3600)
    feed.select()
    proxy.cut_at(reply=True, containing=b"Shown")
    assert feed.select_batch(["default"] * 5).ids == [None] * 5
    eventually(lambda: feed.posteriors().pending.sum() == 1)


def test_they_are_taken_back_after_however_long_an_outage(replica, proxy, monkeypatch):
    server = replica(f"valkey://{proxy.address}")
    feed = server.client.create_bandit("feed", ["a"], attribution_window=3600)
    feed.select()
    append = ValkeyJournal.append

    def then_down(*call):
        append(*call)
        monkeypatch.undo()
        proxy.refuse()
        return append(*call)

    monkeypatch.setattr(ValkeyJournal, "append", then_down)
    assert feed.select().id is None
    server.store._clock_offset += 600
    server.server.registry.clock._offset += 600  # as if the timer had run that long too
    server.live().now()
    proxy.mend()
    eventually(lambda: feed.select().id)
    eventually(lambda: feed.posteriors().pending.sum() == 2)


def test_a_delete_whose_reply_was_lost_still_ends_the_serving(replica, proxy, code_of):
    server = replica(f"valkey://{proxy.address}")
    server.client.create_bandit("loads-the-script")
    server.client.delete_bandit("loads-the-script")
    server.client.create_bandit("feed", ["a"])
    proxy.cut_at(reply=True, containing=b"EVALSHA")
    request = api.DeleteBanditRequest(bandit="feed")
    assert code_of(server.address, request) == grpc.StatusCode.UNAVAILABLE
    wait_until(lambda: not server.server.registry.loaded())


def test_a_client_says_unavailable_when_the_outage_outlasts_its_deadline(replica, proxy):
    feed = replica(f"valkey://{proxy.address}").client.create_bandit("feed", ["a"])
    decision = feed.select()
    proxy.refuse()
    with pytest.raises(UnavailableError):
        feed.update(decision.id, 1, timeout=0.2)
