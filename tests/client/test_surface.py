"""Every method does what it says, and says what is wrong."""

import asyncio
import inspect
import pickle
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from uuid import UUID

import numpy as np
import pandas as pd
import pytest

import betabucket
from betabucket import (
    ConflictError,
    InvalidRequestError,
    NotFoundError,
    Prior,
    Segments,
    Settings,
    UpdateStatus,
    UsageError,
    aio,
)


def test_a_decision_counts_once(feed):
    decision = feed.select("new", candidates="b")
    assert (decision.arm, decision.bucket, decision.explored) == ("b", "new", True)
    assert feed.update(decision.id, 1) is UpdateStatus.APPLIED
    assert feed.update_batch([decision.id, None, "x"], 1).statuses == [
        "duplicate",
        "unknown",
        "unknown",
    ]
    assert feed.update(None, 1) is UpdateStatus.UNKNOWN
    assert feed.posteriors() == [("new", "b", 2, 1, 1, 1, 0)]
    assert feed.posteriors("new").to_pandas().set_index("arm").alpha.to_dict() == {
        "a": 1,
        "b": 2,
        "c": 1,
    }


def test_a_batch_reads_as_columns_and_as_rows(feed):
    batch = feed.select_batch(["x", None, 7], candidates=[["a"], [], ["b", "c"]], exclude="c")
    assert batch.arms == ["a", None, "b"]
    assert batch.buckets == ["x", "default", "7"]
    assert batch[-1] == ("b", "7", batch.ids[2], True, False, False, None)
    assert feed.select(candidates=[]).arm is None
    assert feed.select_batch([]).ids == feed.update_batch([], []).statuses == []


def test_a_page_has_no_arm_twice(feed):
    page = feed.select_top("new", 5, exclude=["a"])
    assert sorted(page.arms) == ["b", "c"]
    assert feed.update_batch([*page.ids, page.page_id], 1).counts == {"applied": 3}


def test_the_control_group_gets_no_arm(feed):
    feed.configure(exploration_ratio=0)
    assert (feed.select(unit=1).arm, feed.select_batch([None]).explored) == (None, [False])
    assert feed.rerank(None, list("vwxyz"), slot=5).items == list("vwxyz")


def test_reranking_rebuilds_the_list(feed):
    feed.pause_arms(["b", "c"])
    feed.record([None], ["a"], 1000, 1000)
    assert feed.rerank(None, list("uvwxyz"), slot=5).items == list("uvwxaz")
    page = feed.rerank(None, list("uvwxyza"), scores=[0.3] * 6 + [0.2], weight=1)
    assert (page.items, page.arms, page.positions) == (list("uvwxayz"), ["a"], [5])


def test_arms_come_and_go(client):
    pool = client.create_bandit("pool", "first", graduate_after=1)
    pool.select("user")
    first = pool.graduates()
    assert [arm.name for arm in first.arms] == ["first"]
    assert pool.graduates(first.cursor).arms == []
    pool.add_arms(["second", "third"], prior=Prior(2, 3))
    pool.retire_arms("second")
    pool.forget_arms("third")
    assert {arm.name: (arm.state, arm.prior) for arm in pool.arms()} == {
        "first": ("graduated", None),
        "second": ("retired", Prior(2, 3)),
    }
    with pytest.raises(ConflictError):
        pool.resume_arms("second")


def test_recording_says_whether_it_added(feed):
    rows = [42], ["a"], [10], [3]
    assert feed.record(*rows, key="day", validate_only=True)
    assert feed.record(*rows, key="day", keep_key=True)
    assert not feed.record(*rows, key="day")
    assert feed.posteriors().trials.tolist() == [10]
    feed.forget_segments(42)
    assert feed.posteriors() == []


def test_bandits_are_described_listed_and_deleted(client):
    buckets = Segments(["new", "rest"], other="rest")
    made = client.create_bandit("b", [], buckets, Prior.learned(), half_life=timedelta(hours=1))
    client.create_bandit("unmade", validate_only=True)
    info = made.info()
    assert (info.buckets, info.prior, info.settings) == (
        buckets,
        Prior.learned(),
        Settings(half_life=3600),
    )
    assert client.list_bandits() == ["b"]
    client.delete_bandit("b")
    with pytest.raises(NotFoundError):
        client.delete_bandit("b")


def test_operators_cannot_overwrite_each_other_unknowingly(client, feed):
    client.bandit("feed").configure(half_life=60)
    feed.configure(max_arm_share=0.5, prior=Prior(2, 2))
    with pytest.raises(ConflictError):
        feed.configure(half_life=120)
    feed.info()
    feed.configure(half_life=30, validate_only=True)
    info = feed.configure(half_life=None, prior=None)
    assert (info.settings, info.prior) == (Settings(max_arm_share=0.5), Prior(1, 1))


def test_a_time_may_be_a_datetime(server, windowed):
    ids = windowed.select_batch([None, None]).ids
    inside = datetime.fromtimestamp(server.clock.time + 1, UTC)
    server.advance(100)
    assert windowed.update_batch(ids, 1, occurred_at=[inside, None]).statuses == ["applied", "late"]


@pytest.mark.parametrize(
    ("mistake", "message", "rows"),
    [
        (lambda feed: feed.configure(halflife=1), "did you mean half_life", []),
        (lambda feed: feed.configure(half_life="7d"), "seconds, or a timedelta", []),
        (lambda feed: feed.update(feed.select(), 1), r"pass its \.id", []),
        (lambda feed: feed.update("x", 120), "such as revenue, as a value", []),
        (lambda feed: feed.add_arms(["d"], features={"topic": "x"}), "dict for each arm", []),
        (lambda feed: feed.add_arms(["d"], features={"d": {"t": "x"}}), "dict for each arm", []),
        (lambda feed: feed.select({"a": 1}), "has segments", []),
        (lambda feed: feed.select("\ud800"), "Unicode", []),
        (lambda feed: feed.select_batch("new"), "not a sequence", []),
        (lambda feed: feed.select_batch([1, 0.5, 2.5]), r"contexts\[1\]: .* bin it", [1, 2]),
        (lambda feed: feed.select_batch([1, 2], candidates=[["a"], ["z"]]), "'z'", [1]),
        (lambda feed: feed.update_batch(["x", "y"], [1, float("nan")]), "from 0 to 1", [1]),
        (lambda feed: feed.update_batch(["x"] * 9999, ["?" * 10**7] + [1] * 9998), "rewards", [0]),
        (lambda feed: feed.update_batch(["x", "y"], [1]), "1 values for 2 rows", []),
        (lambda feed: feed.update("x", 1, occurred_at=1.8e12), "milliseconds", []),
        (lambda feed: feed.update("x", 1, occurred_at=datetime.min), "since 1970", []),
        (lambda feed: feed.select_batch(np.array([1], "M8[ns]")), "not a str", [0]),
        (lambda feed: feed.select_batch(np.array([1], "m8[ns]")), "not a str", [0]),
        (lambda feed: feed.rerank(1, ["a"], scores=[1, 2], weight=1), "one score for each", [0]),
    ],
)
def test_a_mistake_is_named(feed, mistake, message, rows):
    with pytest.raises(InvalidRequestError, match=message) as raised:
        mistake(feed)
    assert pickle.loads(pickle.dumps(raised.value)).rows == rows


@pytest.mark.parametrize(
    ("mean", "low", "high"), [(0.27, 0.21, 0.35), (0.01, 1e-4, 0.2), (0.5, 0.4999, 0.9)]
)
def test_a_prior_puts_99_percent_in_its_range(mean, low, high):
    prior = Prior.from_range(mean, low, high)
    beta = pytest.importorskip("scipy.stats").beta(prior.alpha, prior.beta)
    assert (beta.mean(), beta.cdf(high) - beta.cdf(low)) == pytest.approx((mean, 0.99), rel=1e-4)


@pytest.mark.parametrize("name", aio.__all__)
def test_both_clients_have_the_same_methods_and_parameters(name):
    def public(module):
        return {
            each: inspect.signature(member).parameters if callable(member) else None
            for each, member in inspect.getmembers(getattr(module, name))
            if each == "__init__" or not each.startswith("_")
        }

    assert public(aio) == public(betabucket)


@pytest.mark.one_client
def test_an_async_client_outlives_an_event_loop(server, feed):
    client = aio.Client(server.address)
    bandit = asyncio.run(client.bandit("feed"))

    async def select_and_close():
        async with client:
            return await bandit.select(candidates=["c"])

    assert asyncio.run(select_and_close()).arm == "c"


def test_a_closed_client_says_so(server, connect, caplog):
    with connect(server.address) as client:
        feed = client.create_bandit("feed")
    with pytest.raises(UsageError, match="closed"):
        feed.select()
    assert "withdrawn" not in caplog.text


@pytest.mark.parametrize("scheme", ["http", "https", "grpc"])
def test_a_url_is_refused_as_an_address(server, connect, scheme):
    with pytest.raises(InvalidRequestError, match="is a URL"):
        connect(f"{scheme}://{server.address}")


def test_every_result_can_be_pickled(feed):
    batch = feed.select_batch(["new", None])
    results = [
        batch,
        feed.update_batch(batch.ids, 1),
        feed.select_top_batch(["new"], 2),
        feed.rerank_batch(["new"], list("vwxyz"), slot=5),
        feed.posteriors(),
    ]
    assert pickle.loads(pickle.dumps(results)) == results


def test_a_user_id_may_be_a_uuid_or_a_numpy_integer(feed):
    for user in UUID(int=7), np.int64(7):
        decision = feed.select(user, unit=user)
        assert [decision.bucket] == feed.select_batch([user]).buckets == [str(user)]
        feed.forget_segments(user)
        assert feed.update(decision.id, 1) == "unknown"


@pytest.mark.parametrize("missing", [None, np.nan, pd.NA])
def test_a_gap_in_a_table_is_no_id_and_no_exclusion(feed, missing):
    assert feed.update(missing, 1) == "unknown"
    batch = feed.select_batch([1, 2], candidates=["a"], exclude=pd.Series([missing, ["a"]]))
    assert batch.arms == ["a", None]


@pytest.mark.parametrize("second", [np.timedelta64(10**9, "ns"), np.timedelta64(1, "s")])
def test_a_numpy_duration_keeps_its_unit(feed, second):
    assert feed.configure(half_life=second).settings.half_life == 1


def test_a_prior_takes_a_rate_from_a_database():
    assert Prior.from_mean(Decimal("0.25"), 8.0) == Prior(2, 6)
