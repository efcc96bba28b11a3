"""Concurrent single calls travel together, and each keeps its own outcome."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest

from betabucket import InvalidRequestError, UnavailableError, aio
from betabucket._transport import merging


@pytest.fixture(autouse=True)
def patient(monkeypatch):
    monkeypatch.setattr(merging, "STALLED_AFTER", 60)


def with_bandit(relay, name, scenario):
    async def run():
        async with aio.Client(relay.address, timeout=30) as client:
            return await scenario(await client.bandit(name))

    return asyncio.run(run())


def test_calls_behind_one_in_flight_go_as_one_batch(relay, hashed):
    contexts = [{"size": size} if size % 2 else {"colour": size} for size in range(20)]

    async def scenario(bandit):
        decisions = await asyncio.gather(*(bandit.select(each, exclude="a") for each in contexts))
        return decisions, await asyncio.gather(*(bandit.update(each.id, 1) for each in decisions))

    decisions, statuses = with_bandit(relay, "hashed", scenario)
    assert [each[:2] for each in decisions] == [("b", hashed.bucket_of(each)) for each in contexts]
    assert statuses == ["applied"] * 20
    assert [request.contexts.rows for request in relay.requests["SelectBatch"]] == [19]
    assert [len(request.ids) for request in relay.requests["UpdateBatch"]] == [19]


def test_a_bad_row_does_not_fail_its_neighbours(relay, feed):
    async def scenario(bandit):
        calls = [bandit.select(candidates=[arm]) for arm in "abyzc"]
        return await asyncio.gather(*calls, return_exceptions=True)

    a, b, y, z, c = with_bandit(relay, "feed", scenario)
    assert [a.arm, b.arm, c.arm] == ["a", "b", "c"]
    assert isinstance(y, InvalidRequestError)
    assert ("'y'" in str(y), "'z'" in str(z)) == (True, True)


def test_the_rows_of_callers_who_left_are_withdrawn(relay, windowed):
    async def scenario(bandit):
        hold = relay.hold("SelectBatch")
        lone, stays, cancelled, hurried = (
            asyncio.create_task(bandit.select(name, timeout=timeout))
            for name, timeout in {"lone": 30, "stays": 30, "cancelled": 30, "hurried": 0.3}.items()
        )
        await asyncio.to_thread(hold.reached.wait, 10)
        cancelled.cancel()
        with pytest.raises(UnavailableError):
            await hurried
        hold.release.set()
        await asyncio.gather(lone, stays)

    with_bandit(relay, "windowed", scenario)
    assert {cell.bucket for cell in windowed.posteriors() if cell.pending} == {"lone", "stays"}


def test_a_cancelled_lone_call_is_withdrawn(relay, windowed):
    async def scenario(bandit):
        hold = relay.hold("Select")
        call = asyncio.create_task(bandit.select())
        await asyncio.to_thread(hold.reached.wait, 10)
        call.cancel()
        await asyncio.to_thread(relay.next_answered, "Withdraw")

    with_bandit(relay, "windowed", scenario)
    assert windowed.posteriors().pending.sum() == 0


def test_a_stalled_call_does_not_hold_up_the_rest(relay, relayed, feed, monkeypatch):
    monkeypatch.setattr(merging, "STALLED_AFTER", 0)
    bandit, hold = relayed.bandit("feed"), relay.hold("Select")
    with ThreadPoolExecutor(1) as pool:
        stalled = pool.submit(bandit.select)
        assert hold.reached.wait(10)
        assert bandit.select(timeout=5).arm
        assert not stalled.done()
        hold.release.set()


def test_a_queued_call_notices_a_stall_with_no_later_call_to_help(relay, feed, monkeypatch):
    monkeypatch.setattr(merging, "STALLED_AFTER", 0.2)
    hold = relay.hold("Select")

    async def scenario(bandit):
        stalled = asyncio.create_task(bandit.select())
        queued = asyncio.create_task(bandit.select(timeout=10))
        assert (await queued).arm
        assert not stalled.done()
        hold.release.set()
        await stalled

    with_bandit(relay, "feed", scenario)


def test_threads_each_get_their_own_answer(feed):
    def visit(user):
        decision = feed.select(user)
        return decision.bucket, feed.update(decision.id, 1)

    with ThreadPoolExecutor(16) as pool:
        assert list(pool.map(visit, range(300))) == [(str(user), "applied") for user in range(300)]
