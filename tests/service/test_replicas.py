"""Several servers on one Valkey behave as one."""

import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from betabucket import (
    Client,
    InvalidRequestError,
    NotFoundError,
    Segments,
    UpdateStatus,
)
from betabucket_cli.serving.server_process import ServerProcess
from betabucket_server.journal.valkey.journal import ValkeyJournal
from tests.faults.processes import Victim
from tests.replicas import eventually, totals
from tests.valkey_servers import ValkeyServer, require_valkey, wait_until

APPLIED, DUPLICATE, UNKNOWN = UpdateStatus.APPLIED, UpdateStatus.DUPLICATE, UpdateStatus.UNKNOWN
ENTRIES = "betabucket:{feed}:entries"


@pytest.fixture
def pair(replica, valkey_url):
    return replica(valkey_url), replica(valkey_url)


def feeds(replicas, arms=("a", "b"), **settings):
    return [each.client.create_bandit("feed", arms, **settings) for each in replicas]


def click(bandit, rows=1, segment="x"):
    ids = bandit.select_batch([segment] * rows).ids
    assert bandit.update_batch(ids, 1).counts == {APPLIED: rows}
    return ids


@pytest.mark.parametrize("store", ["valkey_url", "valkey_cluster_url"])
def test_a_decision_is_updated_at_once_through_a_replica_that_has_heard_nothing(
    request, replica, store
):
    url = request.getfixturevalue(store)
    one, other = replica(url), replica(url)
    other.deaf = True
    for name in "abc":  # which fall on all three nodes of a Cluster
        here, there = one.client.create_bandit(name), other.client.bandit(name)
        here.add_arms(["new arm"])
        here.configure(half_life=1e6)
        decision = here.select("new segment")
        assert there.update(decision.id, 1) == APPLIED
        assert here.update(decision.id, 1) == DUPLICATE
        assert totals(here) == totals(there) == (1, 1)
    assert other.client.list_bandits() == ["a", "b", "c"]


def test_a_reward_sent_to_two_replicas_at_the_same_moment_counts_once(pair):
    both, together = feeds(pair), threading.Barrier(2)
    ids = both[0].select_batch(["x"] * 50).ids

    def send(bandit):
        return [(together.wait(30), bandit.update(id, 1))[1] for id in ids]

    with ThreadPoolExecutor(2) as pool:
        for statuses in zip(*pool.map(send, both), strict=True):
            assert sorted(statuses) == [APPLIED, DUPLICATE]
    assert [totals(each) for each in both] == [(50, 50)] * 2


def test_arms_settings_and_evidence_reach_the_selects_of_another_replica(pair):
    here, there = feeds(pair, ["a"], buckets=Segments(["x"]))
    here.add_arms(["b"])
    eventually(lambda: there.select("x", exclude=["a"]).arm == "b")
    here.record(["x", "x"], ["a", "b"], 1e6, [0, 1e6])
    eventually(lambda: there.select_batch(["x"] * 100).arms == ["b"] * 100)
    here.configure(exploration_ratio=0)
    eventually(lambda: not there.select("x").explored)


@pytest.mark.parametrize("forget_after", [None, 3600])
def test_a_candidate_just_added_elsewhere_is_served(pair, forget_after):
    here, there = feeds(pair, buckets=Segments(["x"]), forget_after=forget_after)
    pair[1].deaf = True
    for name in ("c", "d", "e"):
        here.add_arms([name])
        assert there.select("x", candidates=[name]).arm == name


def test_select_asks_nothing_of_the_store_even_for_a_forgotten_candidate(pair, monkeypatch):
    pair[0].deaf = pair[1].deaf = True
    (feed,) = feeds(pair[:1], ["a"], buckets=Segments(["x"]), forget_after=36_000)
    feed.arms()  # which also does the first sweep
    feed.select("x", candidates=["a", "gone"])
    asked = []
    monkeypatch.setattr(ValkeyJournal, "_run_from", lambda *call: asked.append(call))
    assert feed.select("x", candidates=["a", "gone"]).arm == "a"
    assert not asked


def test_a_name_that_no_replica_added_is_refused(pair):
    with pytest.raises(InvalidRequestError, match="not an arm"):
        feeds(pair)[1].select(candidates=["typo"])


def test_a_window_closes_once(pair):
    both = feeds(pair, attribution_window=1)
    ids = [id for each in both for id in each.select_batch(["x"] * 10).ids]
    both[1].update_batch(ids[:3], 1, occurred_at=1)
    for each in pair:
        wait_until(lambda each=each: each.state().arms.table["trials"].sum() == 20)
    assert [totals(each) for each in both] == [(20, 3)] * 2


def test_streams_are_trimmed_and_a_new_replica_starts_from_the_snapshot(
    replica, valkey_url, valkey_server
):
    (feed,) = feeds([replica(valkey_url, slack=0, backlog_bytes=1)])
    ids = [click(feed)[0] for _ in range(60)]
    wait_until(lambda: valkey_server.client.xlen(ENTRIES) < 30)
    (joined,) = feeds([replica(valkey_url)])
    assert totals(joined) == (60, 60)
    assert joined.update_batch(ids, 1).counts == {DUPLICATE: 60}


def test_one_replicas_snapshot_spares_the_others_theirs(pair):
    here, there = feeds(pair)
    click(here)
    there.info()
    assert pair[1].live().backlog
    pair[0].live().save_snapshot()
    assert pair[1].live().notice_snapshot()
    assert pair[1].live().backlog == 0


@pytest.mark.parametrize("first_call", ["read", "update", "select"])
def test_a_replica_that_fell_behind_a_trim_reloads(replica, valkey_url, first_call):
    one, other = replica(valkey_url, slack=0), replica(valkey_url)
    other.deaf = True
    here, there = feeds([one, other], buckets=Segments(["x"]), attribution_window=3600)
    ids = click(here, 5)
    one.live().save_snapshot()
    if first_call == "update":
        assert there.update(ids[0], 1) == DUPLICATE
    elif first_call == "select":
        assert there.select("x").id
    assert there.posteriors().pending.sum() == 5 + (first_call == "select")


def test_a_load_that_is_overtaken_by_a_trim_starts_again(replica, valkey_url, monkeypatch):
    one = replica(valkey_url, slack=0)
    (feed,) = feeds([one])
    load = ValkeyJournal.load

    def overtaken(journal):
        monkeypatch.undo()
        snapshot = load(journal)
        click(feed, 3)
        one.live().save_snapshot()
        return snapshot

    monkeypatch.setattr(ValkeyJournal, "load", overtaken)
    assert totals(replica(valkey_url).client.bandit("feed")) == (3, 3)


def test_catching_up_ends_though_others_never_stop_writing(pair, monkeypatch):
    pair[0].deaf = pair[1].deaf = True
    here, _ = feeds(pair)
    read, reads = ValkeyJournal.read, []

    def outpaced(journal, after):
        reads.append(click(here))
        assert len(reads) < 10
        return read(journal, after)

    monkeypatch.setattr(ValkeyJournal, "read", outpaced)
    pair[1].live().catch_up()
    assert pair[1].state().arms.table["trials"].sum() == len(reads)


def test_after_an_accepted_rollback_all_reload_and_no_lost_id_is_credited_to_its_successor(
    replica, breakable_valkey, tmp_path
):
    both = [replica(breakable_valkey.url, accept_failover_loss=True) for _ in range(2)]
    here, there = feeds(both, ["old"])
    kept = here.select("kept")
    earlier = shutil.copytree(breakable_valkey.folder, tmp_path / "earlier")
    here.update(kept.id, 1)
    here.add_arms(["lost"])
    lost = [here.select("kept", candidates=["lost"]), here.select("lost", candidates=["old"])]
    here.configure(half_life=1e6)
    lost.append(here.select("kept", candidates=["old"]))
    assert totals(there) == (1, 1)

    breakable_valkey.restart_from(earlier)
    for feed in (here, there):  # Selects alone: it notices with no write or read to prompt it.
        eventually(lambda feed=feed: feed.select("kept", exclude=["old"]).arm is None)

    # These take the numbers of the arm, the segment and the settings that were lost.
    there.add_arms(["heir"])
    eventually(lambda: there.select("heir").id)
    there.configure(half_life=1e6)
    for feed in (here, there):
        assert feed.update_batch([each.id for each in lost], 1).counts == {UNKNOWN: 3}
        assert totals(feed) == (0, 0)
    assert here.update(kept.id, 1) == APPLIED


def test_a_bandit_deleted_elsewhere_stops_being_served(pair):
    _, there = feeds(pair)
    there.select()
    pair[0].client.delete_bandit("feed")
    wait_until(lambda: not pair[1].server.registry.loaded())
    with pytest.raises(NotFoundError):
        there.select()


def test_a_bandit_made_anew_elsewhere_is_found_without_a_notice(pair):
    _, there = feeds(pair)
    pair[1].deaf = True
    old = there.select()
    pair[0].client.delete_bandit("feed")
    new = pair[0].client.create_bandit("feed", ["z"]).select()
    assert there.update_batch([old.id, new.id], 1).statuses == [UNKNOWN, APPLIED]
    assert there.select().arm == "z"


def test_a_segment_forgotten_through_one_replica_leaves_the_store(
    replica, valkey_url, valkey_server
):
    both = replica(valkey_url, slack=0), replica(valkey_url, slack=0)
    here, there = feeds(both)
    click(here, segment="somebody")
    both[0].live().save_snapshot()
    there.forget_segments(["somebody"])

    def stored():
        client = valkey_server.client
        return repr([client.xrange(ENTRIES), client.hgetall("betabucket:{feed}:pieces")])

    wait_until(lambda: "somebody" not in stored())
    assert totals(here) == (0, 0)


def test_a_replica_follows_a_thousand_bandits(pair):
    names = sorted(f"bandit-{number}" for number in range(1000))
    for name in names:
        pair[0].client.create_bandit(name, ["a"])
    wait_until(lambda: len(pair[1].server.registry.loaded()) == 1000)
    assert pair[1].client.list_bandits() == names


def test_a_client_spreads_its_calls_and_outlives_all_but_one_replica(valkey_url, cleanup):
    servers = [cleanup.enter_context(Victim(valkey_url)) for _ in range(3)]
    with Client([each.address for each in servers], timeout=60) as client:
        feed = client.create_bandit("feed", ["a", "b"])
        # An id begins with its server's serial, of which the upper bytes stay the same.
        issuers = set()
        wait_until(lambda: issuers.add(feed.select().id[4:10]) or len(issuers) >= 3)
        for server in servers[:2]:
            open_ids = feed.select_batch(["x"] * 5).ids
            server.kill()
            assert feed.update_batch(open_ids, 1).counts == {APPLIED: 5}
            for _ in range(5):
                click(feed)
        assert totals(feed) == (20, 20)


def test_serve_takes_a_valkey_with_a_password_and_tls(tmp_path):
    require_valkey()
    with (
        ValkeyServer(tmp_path, password="p@ss word", tls=True) as valkey,
        ServerProcess(valkey.url) as server,
        Client(server.address, timeout=60) as client,
    ):
        click(client.create_bandit("feed", ["a"]))
        assert valkey.client.xlen(ENTRIES)
