"""One-row calls that wait together, and selects whose callers do not wait for the reply."""

import grpc
import pytest

from betabucket import Features, Hashed
from betabucket.v1.bandit_service_pb2 import SelectRequest
from betabucket.v1.bandit_service_pb2_grpc import BanditServiceStub
from tests.cli.jobs import wait_until
from tests.operating import channel_to
from tests.rpc.http_front.calling import call, connections_of, reply, sent_together, together

FEED = {"bandit": "feed"}


def entries(server):
    return server.live("feed").progress.position.sequence


def test_updates_are_one_commit_and_a_bad_one_fails_alone(server, feed):
    ids = feed.select_batch(["new"] * 8).ids
    updates = [FEED | {"id": each, "reward": row % 2} for row, each in enumerate(ids)]
    updates[2]["reward"], updates[5]["id"] = 7, "unknown"
    before = entries(server)
    replies = together(server, "Update", updates)
    assert entries(server) == before + 1
    assert replies.pop(2) == call(server, "Update", updates[2])
    assert replies.pop(4)[1]["status"] == "UPDATE_STATUS_UNKNOWN"
    assert [body["status"] for _, body in replies] == ["UPDATE_STATUS_APPLIED"] * 6
    assert (feed.posteriors().trials.sum(), feed.posteriors().successes.sum()) == (6, 3)


def test_each_select_of_a_batch_keeps_its_own_context_and_lists(server, feed):
    selects = [FEED | {"segment": arm * 2, "candidates": [arm]} for arm in "abc"]
    selects += [FEED | {"candidates": ["a", "b"], "exclude": ["a"]}, FEED | {"candidates": []}]
    before = server.live("feed").sampled
    replies = [body for _, body in together(server, "Select", selects)]
    assert server.live("feed").sampled == before + 1
    chosen = [(each["segment"], each["arm"]) for each in replies]
    assert chosen == [("aa", "a"), ("bb", "b"), ("cc", "c"), ("default", "b"), ("default", "")]
    feed.update(replies[1]["id"], 1)
    assert [(cell.bucket, cell.arm) for cell in feed.posteriors()] == [("bb", "b")]


@pytest.mark.parametrize("buckets", [Hashed(["f", "g"], 1000), Features(["f", "g"], numbers=["n"])])
def test_a_select_gets_among_others_what_it_gets_alone(server, client, buckets):
    client.create_bandit("feed", ["a"], buckets, exploration_ratio=0.5)
    rows = [{"features": {"f": value, "g": "z"}} for value in "wxyz"]
    rows += [{"features": {"f": "x"}}, {}, {}, {"segment": "s"}, {"features": {"h": "x"}}]
    rows += [{"numbers": {"n": number}} for number in (1, "Infinity", "NaN")]
    rows += [{"features": {"n": "one"}}, {"candidates": ["a"]}, {"candidates": ["nobody"]}]
    rows += [{"bandit": "other"}, {"wrong": 1}, {"candidates": {"names": ["a"], "indexes": [1]}}]
    selects = [FEED | {"unit": str(unit)} | row for unit, row in enumerate(rows)]

    def without_ids(replies):
        return [(status, body | {"id": len(body.get("id", ""))}) for status, body in replies]

    alone = without_ids(call(server, "Select", select) for select in selects)
    assert without_ids(together(server, "Select", selects)) == alone
    assert {body.get("explored") for _, body in alone} == {True, False, None}


def test_only_the_selects_whose_callers_have_gone_are_taken_back(server, client):
    feed = client.create_bandit("feed", ["a", "b", "c"], attribution_window=60)
    feed.update(feed.select(candidates=["a"]).id, 0)
    wait_until(lambda: not connections_of(server))
    with server.live("feed").state:
        a, b, c = sent_together(server, "Select", [FEED | {"candidates": [arm]} for arm in "abc"])
        wait_until(lambda: server.running.lanes["select"].short.holders)
        b.close()
        wait_until(lambda: len(connections_of(server)) == 2)
    assert [reply(http)[1]["arm"] for http in (a, c)] == ["a", "c"]
    wait_until(lambda: not server.running.lanes["update"].calls)
    server.advance(120)
    assert feed.posteriors("default").trials.tolist() == [2, 0, 1]


@pytest.mark.parametrize(("protocol", "unit"), [("http", ""), ("http", "u"), ("grpc", "")])
def test_a_select_that_is_answered_too_late_is_no_failure(server, client, protocol, unit):
    feed = client.create_bandit("feed", ["a"], attribution_window=60, sticky_for=60)
    live, lane = server.live("feed"), server.running.lanes["select"]
    with channel_to(server.address) as channel:
        while not live.decisions_served:  # On a slow machine it may be late even to begin.
            with live.state:
                if protocol == "http":
                    timeout = {"connect-timeout-ms": "100"}
                    assert call(server, "Select", FEED | {"unit": unit}, timeout)[0] == 504
                else:
                    with pytest.raises(grpc.RpcError):
                        BanditServiceStub(channel).Select(SelectRequest(**FEED), timeout=0.1)
                wait_until(lambda: all(each.has_ended() for each in list(lane.short.holders)))
            wait_until(lambda: not lane.calls)
    server.advance(120)
    assert feed.posteriors("default").trials.tolist() == [0]


def test_a_unit_keeps_its_decision_among_merged_calls(server, client):
    client.create_bandit("feed", ["a", "b"], sticky_for=60)
    replies = together(server, "Select", [FEED | {"unit": unit} for unit in ("u", "v", "u", "")])
    u, v, again, nobody = (body for _, body in replies)
    assert u == again
    assert len({u["id"], v["id"], nobody["id"]}) == 3
    assert (v["sticky"], nobody["sticky"]) == (True, False)


@pytest.mark.parametrize(("leaving", "trials"), [([0], 1), ([1], 1), ([0, 1], 0)])
def test_a_shared_decision_counts_if_any_caller_gets_it(server, client, leaving, trials):
    feed = client.create_bandit("feed", ["a"], attribution_window=60, sticky_for=60)
    feed.update(feed.select().id, 0)
    wait_until(lambda: not connections_of(server))
    with server.live("feed").state:
        callers = sent_together(server, "Select", [FEED | {"unit": unit} for unit in "uuv"])
        wait_until(lambda: server.running.lanes["select"].short.holders)
        for row in reversed(leaving):
            callers.pop(row).close()
        wait_until(lambda: len(connections_of(server)) == len(callers))
    assert {reply(http)[0] for http in callers} == {200}
    wait_until(lambda: not server.running.lanes["update"].calls)
    server.advance(240)
    assert feed.posteriors("default").trials.tolist() == [2 + trials]


def test_each_update_of_a_batch_keeps_its_own_value(server, client):
    feed = client.create_bandit("feed", ["a"], goal="value")
    time = {"occurredAt": server.clock.time}
    rows = [{"value": 5} | time, {}, {"value": 9}, {"value": 2.5} | time]
    ids = feed.select_batch(["new"] * 4).ids
    updates = [FEED | {"id": each, "reward": 1} | row for each, row in zip(ids, rows, strict=True)]
    assert [status for status, _ in together(server, "Update", updates)] == [200, 200, 400, 200]
    summary = feed.analysis().summary
    assert (summary.successes, summary.total_value) == (3, 7.5)
