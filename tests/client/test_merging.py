"""Concurrent single calls travel together, and each keeps its own outcome."""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from betabucket import InvalidRequestError, UnavailableError, aio
from betabucket._transport import merging


@pytest.fixture(autouse=True)
def patient(monkeypatch):
    monkeypatch.setattr(merging, "STALLED_AFTER", 60)


@pytest.fixture
def threads():
    with ThreadPoolExecutor(20) as pool:
        yield pool


@pytest.fixture
def behind_one_in_flight(relay, threads, monkeypatch):
    """Starts the calls, and lets the first have its reply once all the others are queued."""
    queued, wait = [], merging.Wait
    monkeypatch.setattr(merging, "Wait", lambda *step: queued.append(step) or wait(*step))

    def start(method, call, arguments):
        queued.clear()
        hold = relay.hold(method)
        first = threads.submit(call, arguments[0])
        assert hold.reached.wait(10)
        others = [threads.submit(call, each) for each in arguments[1:]]
        give_up_at = time.monotonic() + 10
        while len(queued) < len(others) and time.monotonic() < give_up_at:
            time.sleep(0.001)
        hold.release.set()
        return [first, *others]

    return start


def with_asyncio_bandit(relay, name, scenario):
    async def run():
        async with aio.Client(relay.address, timeout=30) as client:
            return await scenario(await client.bandit(name))

    return asyncio.run(run())


def test_calls_behind_one_in_flight_go_as_one_batch(relay, relayed, hashed, behind_one_in_flight):
    bandit = relayed.bandit("hashed")
    contexts = [{"size": size} if size % 2 else {"colour": size} for size in range(20)]
    calls = behind_one_in_flight("Select", lambda each: bandit.select(each, exclude="a"), contexts)
    decisions = [call.result() for call in calls]
    assert [each[:2] for each in decisions] == [("b", hashed.bucket_of(each)) for each in contexts]
    assert [request.contexts.rows for request in relay.requests["SelectBatch"]] == [19]

    calls = behind_one_in_flight("Update", lambda each: bandit.update(each.id, 1), decisions)
    assert [call.result() for call in calls] == ["applied"] * 20
    assert [len(request.ids) for request in relay.requests["UpdateBatch"]] == [19]


def test_a_bad_row_does_not_fail_its_neighbours(relayed, feed, behind_one_in_flight):
    bandit = relayed.bandit("feed")
    calls = behind_one_in_flight("Select", lambda arm: bandit.select(candidates=arm), "abyzc")
    a, b, y, z, c = (call.exception() or call.result() for call in calls)
    assert [a.arm, b.arm, c.arm] == ["a", "b", "c"]
    assert isinstance(y, InvalidRequestError)
    assert ("'y'" in str(y), "'z'" in str(z)) == (True, True)


def test_the_row_of_a_caller_out_of_time_is_withdrawn(
    relay, relayed, windowed, behind_one_in_flight
):
    bandit, hold = relayed.bandit("windowed"), relay.hold("SelectBatch")
    timeouts = {"lone": 30, "stays": 30, "hurried": 1}
    lone, stays, hurried = behind_one_in_flight(
        "Select", lambda name: bandit.select(name, timeout=timeouts[name]), list(timeouts)
    )
    assert isinstance(hurried.exception(), UnavailableError)
    hold.release.set()
    assert lone.result().arm
    assert stays.result().arm
    relayed.close()
    assert {cell.bucket for cell in windowed.posteriors() if cell.pending} == {"lone", "stays"}


@pytest.mark.one_client
def test_the_row_of_a_cancelled_caller_is_withdrawn(relay, windowed):
    async def scenario(bandit):
        hold = relay.hold("SelectBatch")
        lone, stays, cancelled = (
            asyncio.create_task(bandit.select(name)) for name in ["lone", "stays", "cancelled"]
        )
        await asyncio.to_thread(hold.reached.wait, 10)
        cancelled.cancel()
        hold.release.set()
        await asyncio.gather(lone, stays)

    with_asyncio_bandit(relay, "windowed", scenario)
    assert {cell.bucket for cell in windowed.posteriors() if cell.pending} == {"lone", "stays"}


@pytest.mark.one_client
def test_a_cancelled_lone_call_is_withdrawn(relay, windowed):
    async def scenario(bandit):
        hold = relay.hold("Select")
        call = asyncio.create_task(bandit.select())
        await asyncio.to_thread(hold.reached.wait, 10)
        call.cancel()
        await asyncio.to_thread(relay.next_answered, "Withdraw")

    with_asyncio_bandit(relay, "windowed", scenario)
    assert windowed.posteriors().pending.sum() == 0


@pytest.mark.parametrize("stalled_after", [0, 0.2], ids=["on arriving", "while queued"])
def test_a_call_notices_a_stalled_one_and_goes_past_it(
    relay, relayed, feed, threads, monkeypatch, stalled_after
):
    monkeypatch.setattr(merging, "STALLED_AFTER", stalled_after)
    bandit, hold = relayed.bandit("feed"), relay.hold("Select")
    stalled = threads.submit(bandit.select)
    assert hold.reached.wait(10)
    assert bandit.select(timeout=10).arm
    assert not stalled.done()
    hold.release.set()


def test_concurrent_callers_each_get_their_own_answer(feed, threads):
    def visit(user):
        decision = feed.select(user)
        return decision.bucket, feed.update(decision.id, 1)

    assert list(threads.map(visit, range(300))) == [(str(user), "applied") for user in range(300)]
