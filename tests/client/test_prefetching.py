"""A stock serves what an ordinary select would, each decision once, and only those count."""

import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest

from betabucket import Features, InvalidRequestError, Segments, UsageError
from betabucket import stock as stock_module
from betabucket._prefetching import served
from tests.client.relay import fail
from tests.client.stocks import HOUR, exposures, until_hit
from tests.waiting import wait_until


@pytest.fixture
def patient(client):
    return client.create_bandit("patient", ["a", "b", "c"], attribution_window=HOUR)


def test_threads_get_each_decision_once_and_only_those_count(patient):
    with patient.prefetched(60) as stock, ThreadPoolExecutor(4) as threads:
        decisions = until_hit(stock, "x") + until_hit(stock, "y")
        decisions += threads.map(stock.select, ["x", "y"] * 150)
        assert stock.misses < len(decisions)
    assert [decision.bucket for decision in decisions[-300:]] == ["x", "y"] * 150
    assert len({decision.id for decision in decisions}) == len(decisions)
    pending = {(row.bucket, row.arm): row.pending for row in patient.posteriors()}
    assert pending == Counter((decision.bucket, decision.arm) for decision in decisions)


def test_a_paused_arm_is_not_served_after_max_age(feed, monkeypatch):
    feed.pause_arms(["b", "c"])
    with feed.prefetched(60) as stock:
        assert until_hit(stock)[-1].arm == "a"
        feed.pause_arms("a")
        feed.resume_arms("b")
        monkeypatch.setattr(stock_module, "monotonic", lambda: time.monotonic() + 60)
        assert stock.held
        assert stock.select().arm == "b"


def test_each_choice_of_arms_has_its_own_stock(feed):
    with feed.prefetched(60) as stock:
        assert {each.arm for each in until_hit(stock, 7, candidates="b")} == {"b"}
        assert {each.arm for each in until_hit(stock, 7, exclude=["a", "b"])} == {"c"}
        assert {each.arm for each in until_hit(stock, 7, candidates=[])} == {None}
        assert stock.select("7", candidates=iter(["a"])).arm == "a"


def test_features_keep_their_contexts(client, hashed):
    with hashed.prefetched(60) as stock:
        for context in ({"size": 1}, {"size": True}, {"size": 1, "colour": "red"}, {}):
            assert until_hit(stock, context)[-1].bucket == hashed.select(context).bucket
    modelled = client.create_bandit(
        "modelled", "a", Features(["country"], numbers=["age"]), attribution_window=HOUR
    )
    with modelled.prefetched(60) as stock:
        decisions = until_hit(stock, {"country": "DE", "age": 31.5}) + until_hit(stock, {})
    assert exposures(modelled) == {"a": len(decisions)}
    assert modelled.update(decisions[-1].id, 1) == "applied"


def test_contexts_that_come_once_are_not_fetched(feed, relay, relayed):
    with relayed.bandit("feed").prefetched(60) as stock:
        for user in range(10):
            stock.select(user)
        until_hit(stock, "common")
    assert {name for each in relay.requests["Prefetch"] for name in each.contexts.segments} == {
        "common"
    }


def test_the_stock_stays_within_its_capacity(feed, relay, relayed):
    with relayed.bandit("feed").prefetched(60, capacity=40) as stock:
        until_hit(stock, 0)
        for number in range(80):
            stock.select(number % 3)
            assert stock.held <= 2 * 40  # while new lots take the place of old
    assert max(each.contexts.rows for each in relay.requests["Prefetch"]) <= 40


def test_a_unit_keeps_its_side_of_the_control_group(feed):
    with feed.prefetched(60) as stock:
        assert until_hit(stock, unit="anyone")[
            -1
        ].explored  # With no control group it is no matter.
    feed.configure(exploration_ratio=0.5)
    sides = feed.select_batch([None] * 20, units=range(20)).explored
    with feed.prefetched(60) as stock:
        until_hit(stock)
        assert [stock.select(unit=unit).explored for unit in range(20)] == sides


def test_a_sticky_unit_keeps_its_decision(feed):
    feed.configure(sticky_for=HOUR)
    with feed.prefetched(60) as stock:
        until_hit(stock)
        assert {stock.select(unit="ann").id for _ in range(3)} == {feed.select(unit="ann").id}


def test_the_cap_holds_for_what_is_served_when_demand_shifts(client):
    capped = client.create_bandit("capped", list("abcdefgh"), max_arm_share=0.25)
    capped.record(list("wxyz"), list("abcd"), 1e6, 1e6)
    with capped.prefetched(HOUR) as stock:
        for context in "wxyz" * 100:
            stock.select(context)
        from_stock = [until_hit(stock, "w")[-1].arm for _ in range(60)]
        # Long before the old demand would have faded, it has stopped missing.
        wait_until(lambda: all(len(until_hit(stock, "w")) == 1 for _ in range(50)))
    for n in range(60):
        assert from_stock[:n].count("a") <= n / 4 + 9


def test_the_metrics_count_what_is_served_over_the_cap(server, client):
    capped = client.create_bandit("capped", ["a"], max_arm_share=0.1)
    with capped.prefetched(60) as stock:
        decisions = until_hit(stock)
        while not decisions[-1].over_cap:
            decisions += until_hit(stock)
    over_cap = sum(decision.over_cap for decision in decisions)
    assert server.live("capped").decisions_over_cap == over_cap


@pytest.mark.one_client
def test_a_pool_gives_each_arm_exactly_its_exposures(client):
    pool = client.create_bandit("pool", ["a", "b"], graduate_after=200)
    with pool.prefetched(60) as stock:
        shown = Counter(decision.arm for decision in until_hit(stock) if decision.arm)
        while (arm := stock.select().arm) is not None:
            shown[arm] += 1
    assert shown == exposures(pool) == {"a": 200, "b": 200}


def test_a_report_whose_reply_is_lost_counts_once(patient, relay, relayed):
    relay.plan("ReportServed", fail())
    relay.plan("Prefetch", fail())
    with relayed.bandit("patient").prefetched(60) as stock:
        decisions = until_hit(stock)
        stock.flush()
        assert len(relay.requests["ReportServed"]) == 2
        assert exposures(patient) == Counter(decision.arm for decision in decisions)


def test_an_update_follows_the_report_of_its_decision(patient, monkeypatch):
    monkeypatch.setattr(served, "_LINGER", 60)
    with patient.prefetched(60) as stock:
        decisions = until_hit(stock)
        patient.update(decisions[-1].id, 1)
        assert sum(exposures(patient).values()) == len(decisions)
        decisions += until_hit(stock)
        patient.update_batch([decisions[-1].id], 1)
        assert sum(exposures(patient).values()) == len(decisions)


def test_a_server_that_cannot_prefetch_gets_ordinary_calls(feed, relay, relayed, caplog):
    relay.plan("Prefetch", fail(grpc.StatusCode.UNIMPLEMENTED))
    with relayed.bandit("feed").prefetched(0.5) as stock:
        assert all(decision.id for decision in until_hit(stock))
    assert "cannot prefetch from feed" in caplog.text


def test_a_miss_falls_back(feed, relay, relayed):
    relay.plan("Select", fail(grpc.StatusCode.INTERNAL))
    with relayed.bandit("feed").prefetched() as stock:
        assert stock.select(fallback="z", timeout=30).fell_back


def test_mistakes_raise_and_spoil_no_other_context(client):
    declared = client.create_bandit("declared", "a", Segments(["new"]))
    for max_age in (0, float("nan"), HOUR + 1, "1"):
        with pytest.raises(InvalidRequestError, match="max_age"):
            declared.prefetched(max_age)
    with declared.prefetched(60) as stock:
        for _ in range(3):
            with pytest.raises(InvalidRequestError, match="typo"):
                stock.select("typo")
        until_hit(stock, "new")
        with pytest.raises(InvalidRequestError, match="fallback"):
            stock.select("new", fallback=1)
    for context in ("new", "other"):
        with pytest.raises(UsageError, match="closed"):
            stock.select(context)


FORK_THEN_DIE = """
import os, signal, sys, betabucket
from tests.client.stocks import until_hit

stock = betabucket.Client(sys.argv[1], timeout=30).bandit("patient").prefetched(60)
served = len(until_hit(stock))
stock.flush()
if not os.fork():
    try:
        stock.select()
    except betabucket.UsageError:
        os._exit(7)
    os._exit(0)
print(served, stock.held, os.waitstatus_to_exitcode(os.wait()[1]), flush=True)
os.kill(os.getpid(), signal.SIGKILL)
"""


@pytest.mark.one_client
def test_stock_in_hand_counts_neither_in_a_child_nor_after_a_kill(server, patient, pytestconfig):
    command = [sys.executable, "-c", FORK_THEN_DIE, server.address]
    done = subprocess.run(command, capture_output=True, timeout=60, cwd=pytestconfig.rootpath)
    count, held, child_status = map(int, done.stdout.split())
    assert held
    assert child_status == 7
    assert sum(exposures(patient).values()) == count
