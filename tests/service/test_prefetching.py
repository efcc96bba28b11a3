"""A decision that was fetched ahead counts only once it is reported served."""

import grpc
import pytest

from betabucket.v1 import types_pb2 as wire
from tests.service.calls import arms_by_name, call, counts, pin, served

pytestmark = pytest.mark.one_client


def prefetch(server, bandit, rows, max_age=1):
    contexts = wire.Contexts(rows=rows)
    return call(server, "Prefetch", bandit=bandit.name, contexts=contexts, max_age=max_age)


def report(server, bandit, ids):
    call(server, "ReportServed", bandit=bandit.name, ids=ids)


def test_rewards_count_only_with_the_failures_beside_them(server, client):
    feed = client.create_bandit("feed", ["a"], attribution_window=60)
    ids = prefetch(server, feed, 30).decisions.ids[:]
    # Twenty were served, a fifth with rewards. The caller died having reported only the first ten.
    rewarded = [ids[0], ids[5], ids[10], ids[15]]
    assert feed.update_batch(rewarded, [1, 0.5, 1, 1]).counts == {"applied": 4}
    assert feed.update(ids[0], 1) == "duplicate"
    assert counts(feed) == (0, 0, 0)
    server.live("feed").save_snapshot()
    server.restart()
    report(server, feed, ids[:10] + ids[:3])
    report(server, feed, ids[:10])
    feed.update(ids[5], 1)
    assert counts(feed) == (0, 0, 10)
    server.advance(70)
    assert counts(feed) == (10, 2, 0)
    report(server, feed, ids[10:20])  # after an outage, say
    assert counts(feed) == (20, 4, 0)


def test_a_report_counts_no_other_id_and_none_past_its_horizon(server, client):
    feed = client.create_bandit("feed", ["a"], attribution_window=60, update_horizon=60)
    late = prefetch(server, feed, 1).decisions.ids[0]
    server.advance(200)
    report(server, feed, [late, feed.select().id, "", "é" * 40])
    assert counts(feed) == (0, 0, 1)


def test_only_what_is_served_enters_the_tallies_of_the_control_group(server, client):
    feed = client.create_bandit("feed", ["a"], attribution_window=60, exploration_ratio=0.5)
    reply = prefetch(server, feed, 100)
    assert reply.units_matter
    report(server, feed, reply.decisions.ids[:40])
    server.advance(70)
    in_control = sum(row < 40 for row in reply.decisions.control_rows)
    assert counts(feed) == (40 - in_control, 0, 0)
    lift = feed.analysis().buckets[0].lift
    assert (lift.control_trials, lift.explored_trials) == (in_control, 40 - in_control)


def test_a_plain_bandit_stores_only_that_an_arm_was_first_served(server, client):
    feed = client.create_bandit("feed", ["a"])
    ids = prefetch(server, feed, 5).decisions.ids[:]
    assert arms_by_name(feed)["a"].first_shown_at is None
    report(server, feed, ids[:2])
    assert arms_by_name(feed)["a"].first_shown_at is not None
    feed.update(ids[0], 1)
    assert counts(feed) == (1, 1, 0)
    assert server.live("feed").decisions_served == 2
    assert server.live("feed").describe().format_version == 1


def test_replicas_that_would_not_hold_rewards_back_are_stopped_first(server, client):
    feed = client.create_bandit("feed", ["a"], attribution_window=60)
    prefetch(server, feed, 1)
    assert server.live("feed").describe().format_version == 2


def test_stock_uses_up_none_of_the_cap_or_of_a_pool(server, client):
    pool = client.create_bandit("pool", ["a", "b"], max_arm_share=0.5, graduate_after=1000)
    pin(pool, {"a": 0.9, "b": 0.1})
    assert len(prefetch(server, pool, 400).decisions.ids) == 400
    assert not prefetch(server, pool, 400).HasField("decisions")
    server.advance(3)
    assert prefetch(server, pool, 400).HasField("decisions")
    assert served(pool, 4) == {"a": 4}
    assert served(pool, 2000) == {"a": 996, "b": 1000, None: 4}


def test_a_decision_spends_at_most_a_tenth_of_its_window_in_stock(server, client):
    feed = client.create_bandit("feed", ["a"], attribution_window=5)
    assert prefetch(server, feed, 1, max_age=60).max_age == 0.5
    with pytest.raises(grpc.RpcError, match="max_age"):
        prefetch(server, feed, 1, max_age=0)


def test_a_retraction_holds_whether_it_comes_before_the_report_or_after(server, client):
    feed = client.create_bandit("feed", ["a"], attribution_window=60)
    before, after, kept = ids = prefetch(server, feed, 3).decisions.ids[:]
    feed.update_batch(ids, [0.5, 1, 1])
    feed.retract([before])
    report(server, feed, ids)
    feed.retract([after])
    server.advance(70)
    assert counts(feed) == (1, 1, 0)
    assert feed.update(kept, 1) == "duplicate"


def test_one_replica_counts_what_another_fetched_under_new_settings(replica, valkey_url):
    fetching, told = replica(valkey_url), replica(valkey_url)
    feed = told.client.create_bandit("feed", ["a"])
    told.deaf = True
    fetching.client.bandit("feed").configure(graduate_after=1000)
    report(told, feed, prefetch(fetching, feed, 5).decisions.ids[:3])
    for each in (fetching, told):
        assert arms_by_name(each.client.bandit("feed"))["a"].exposures == 3


def test_decisions_of_a_bandit_that_has_no_arms_yet_can_be_reported(server, client):
    feed = client.create_bandit("empty")
    fetched = prefetch(server, feed, 2)
    report(server, feed, fetched.decisions.ids)
    assert (fetched.decisions.arms, feed.arms()) == (["", ""], [])
