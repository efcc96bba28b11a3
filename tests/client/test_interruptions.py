"""Callers that are interrupted, cancelled, run as greenlets or sent to other processes."""

import asyncio
import pickle
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from betabucket import Client, UsageError, aio
from betabucket._transport import merging
from betabucket._transport.blocking import BlockingDriver

# Python runs a signal's handler as a function starts, or as a call to one in C returns. This raises
# at each such point in turn: in our code, in gRPC's and in the standard library's.
INTERRUPT_EVERYWHERE = """
import faulthandler, itertools, sys, threading, betabucket

faulthandler.dump_traceback_later(100, exit=True)
client = betabucket.Client(sys.argv[1], timeout=30)
feed = client.bandit("windowed")
buffer = feed.buffered()

def interrupted(call, point):
    points = itertools.count()

    def interrupt(frame, event, _):
        if event in ("call", "c_return") and next(points) == point:
            raise KeyboardInterrupt

    try:
        sys.setprofile(interrupt)
        call()
    except KeyboardInterrupt:
        pass
    except RuntimeError as error:  # what an interrupted Thread.start can make of it
        assert isinstance(error.__context__, KeyboardInterrupt)
    finally:
        sys.setprofile(None)
    return next(points) > point

def on_another_thread(call):
    results = []
    thread = threading.Thread(target=lambda: results.append(call()))
    thread.start()
    thread.join()
    return results[0]

for call in (feed.select, lambda: buffer.update("none", 1)):
    for point in itertools.count():
        if not interrupted(call, point):
            break
        assert not any(merger._senders for merger in client._state._mergers.values())
        assert feed.select().arm
        assert on_another_thread(feed.info)
        buffer.flush()
    print(point)
on_another_thread(client.close)
"""


@pytest.mark.one_client
def test_the_client_works_on_after_ctrl_c_at_any_point(server, windowed):
    command = [sys.executable, "-c", INTERRUPT_EVERYWHERE, server.address]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert "not withdrawn" not in result.stderr
    assert min(map(int, result.stdout.split())) > 10


@pytest.mark.one_client
def test_a_queue_whose_sender_never_started_gets_another(relay, feed, monkeypatch):
    spawn, lost = BlockingDriver.spawn, []

    def lose_the_first(driver, operation):
        return spawn(driver, operation) if lost else lost.append(operation)

    monkeypatch.setattr(BlockingDriver, "spawn", lose_the_first)
    monkeypatch.setattr(merging, "_MOST_SENDERS", 1)
    with Client(relay.address, timeout=30) as client, ThreadPoolExecutor(2) as threads:
        bandit, hold = client.bandit("feed"), relay.hold("Select")
        first = threads.submit(bandit.select)
        assert hold.reached.wait(30)
        queued = threads.submit(bandit.select)
        (merger,) = client._state._mergers.values()
        while not merger._queue:
            time.sleep(0.001)
        hold.release.set()
        assert first.result().arm
        assert queued.result().arm
    assert lost


@pytest.mark.one_client
def test_the_client_works_on_after_all_its_tasks_are_cancelled_at_any_point(server, feed):
    async def cancel_all_after(bandit, turns):
        calls = [asyncio.create_task(bandit.select()) for _ in range(3)]
        for _ in range(turns):
            await asyncio.sleep(0)
        calls[0].cancel()  # It leaves the others to a new sender, which is cancelled in its turn.
        for _ in range(turns % 4):
            await asyncio.sleep(0)
        for task in asyncio.all_tasks() - {asyncio.current_task()}:
            task.cancel()
        await asyncio.gather(*calls, return_exceptions=True)

    async def scenario():
        async with aio.Client(server.address, timeout=30) as client:
            bandit = await client.bandit("feed")
            for turns in range(12):
                await cancel_all_after(bandit, turns)
                assert (await bandit.select()).arm
            (merger,) = client._state._mergers.values()
        assert not merger._senders

    asyncio.run(scenario())


UNDER_GEVENT = """
from gevent import monkey; monkey.patch_all()
import sys, gevent, betabucket

with betabucket.Client(sys.argv[1], timeout=30) as client:
    feed = client.bandit("feed")
    selects = [gevent.spawn(feed.select) for _ in range(3)]
    gevent.sleep(0)
    print(client.list_bandits(), selects[0].ready(), flush=True)
    print(all(each.get().arm for each in selects))
"""


@pytest.mark.one_client
def test_other_greenlets_run_while_a_select_waits(relay, feed):
    pytest.importorskip("gevent")
    hold, command = relay.hold("Select"), [sys.executable, "-c", UNDER_GEVENT, relay.address]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as child:
        assert child.stdout.readline() == "['feed'] False\n"
        hold.release.set()
        assert child.stdout.read() == "True\n"


def test_what_holds_a_connection_is_not_pickled_and_says_what_to_pass(client, feed):
    with feed.buffered() as buffer:
        for holder in (client, feed, buffer):
            with pytest.raises(UsageError, match="Pass the address and the bandit's name"):
                pickle.dumps(vars(holder).get("_target", holder))
