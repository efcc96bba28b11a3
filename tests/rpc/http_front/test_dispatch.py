"""When calls that have gathered go to their lane. The test takes the event loop round by round."""

import asyncio
import math
from time import perf_counter
from unittest.mock import Mock

import pytest

from betabucket_server.rpc.http_front import dispatch
from betabucket_server.rpc.http_front.callers import Caller


async def batch_sizes(arrivals_by_round):
    sizes, loop, route = [], asyncio.get_running_loop(), Mock()
    route.lane.is_full.return_value = False
    route.lane.submit = lambda _work, _route, callers, _key: sizes.append(len(callers))
    dispatcher = dispatch.Dispatcher(loop, route.lane)
    for arrivals in arrivals_by_round:
        for _ in range(arrivals):
            caller = Caller(Mock(), Mock(), b"", perf_counter(), math.inf, loop.create_future())
            dispatcher.dispatch(route, caller)
        await asyncio.sleep(0)
    return sizes.copy()  # The loop runs on as it closes.


@pytest.mark.parametrize(
    ("arrivals_by_round", "longest_hold", "sizes"),
    [([1], 60, [1]), ([2, 1, 0, 1], 60, []), ([2, 1, 0, 1, 0, 0, 0], 60, [4]), ([2], 0, [2])],
    ids=["a lone call", "more keep coming", "no more come", "held too long"],
)
def test_calls_gather_while_more_come(monkeypatch, arrivals_by_round, longest_hold, sizes):
    monkeypatch.setattr(dispatch, "LONGEST_HOLD", longest_hold)
    assert asyncio.run(batch_sizes(arrivals_by_round)) == sizes
