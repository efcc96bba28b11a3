"""Calls that hold a place and do nothing useful. `make faults` times the others beside them."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import pytest
from grpc import StatusCode
from grpc_health.v1.health_pb2 import HealthCheckRequest
from grpc_health.v1.health_pb2_grpc import HealthStub

from betabucket import Client
from betabucket.v1 import analysis_service_pb2 as analysis
from betabucket.v1 import bandit_service_pb2 as api
from betabucket.v1.analysis_service_pb2_grpc import AnalysisServiceStub
from betabucket.v1.backup_service_pb2 import BackupRequest
from betabucket.v1.backup_service_pb2_grpc import BackupServiceStub
from betabucket.v1.bandit_service_pb2_grpc import BanditServiceStub
from betabucket_server.analysis import throttle
from betabucket_server.rpc import lanes
from betabucket_server.rpc.grpc_front import health_service
from betabucket_server.rpc.turns import Turns
from betabucket_server.service.backups import backup
from betabucket_server.service.journaling import guard
from tests.faults.greedy import BACKUP, HEALTH, NO_READING, REFLECTION, SELECT, silent_calls
from tests.operating import PATIENCE, channel_to, code_of, health_of
from tests.servers import LocalServer
from tests.valkey_servers import wait_until

CAPACITY = 20
ARMS = [f"arm-{number}" for number in range(1000)]
ANALYZE = analysis.AnalyzeRequest(bandit="feed")
LONG_SELECT = api.SelectBatchRequest(bandit="wide", contexts={"rows": 400})  # four steps of draws


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setattr(lanes, "MOST_THREADS", CAPACITY)  # for health checks
    monkeypatch.setattr(lanes, "READING_PATIENCE", 0.02)
    with LocalServer(tmp_path, max_calls=CAPACITY) as running, Client(running.address) as client:
        client.create_bandit("feed", ["a", "b"]).record([None] * 2, ["a", "b"], 100, 10)
        client.create_bandit("wide", ARMS, graduate_after=10**9)
        wait_until(lambda: not any(lane.calls for lane in running.running.lanes.values()))
        yield running


@pytest.fixture
def channel(server):
    with channel_to(server.address) as opened:
        yield opened


@contextmanager
def held_at_checkpoints(monkeypatch, module):
    """Gives a list with an item for each checkpoint reached, and an event that lets them go on."""
    reached, go_on, checkpoint = [], threading.Event(), module.checkpoint

    def holding():
        checkpoint()
        reached.append(None)
        go_on.wait(PATIENCE)

    monkeypatch.setattr(module, "checkpoint", holding)
    try:
        yield reached, go_on
    finally:
        go_on.set()


def answered(call, *arguments):
    """A call is shed if the idle ones have only just come."""
    return wait_until(lambda: code_of(call, *arguments) == StatusCode.OK)


def whole(stream):
    return lambda *arguments, **options: list(stream(*arguments, **options))


@pytest.mark.parametrize(
    "path",
    [
        SELECT,
        REFLECTION,
        f"{HEALTH}/Check",
        f"{HEALTH}/Watch",
        "/betabucket.v1.BanditService/Update",
        "/betabucket.v1.BanditService/GetBandit",
        "/betabucket.v1.AnalysisService/Analyze",
        BACKUP,
    ],
)
def test_calls_that_send_nothing_make_way(server, channel, path):
    stub, all_lanes = BanditServiceStub(channel), server.running.lanes.values()
    places = 8 if path == BACKUP else CAPACITY
    with channel_to(server.address) as other, ExitStack() as silent:
        silent.enter_context(silent_calls(other, path, places))
        wait_until(lambda: any(len(lane.idle) == places for lane in all_lanes))
        silent.enter_context(silent_calls(other, path, CAPACITY))
        assert answered(stub.Select, api.SelectRequest(bandit="feed"))
        assert answered(stub.Update, api.UpdateRequest(bandit="feed", id="none", reward=1))
        assert answered(stub.AddArms, api.AddArmsRequest(bandit="feed", names=["c"]))
        assert answered(AnalysisServiceStub(channel).Analyze, ANALYZE)
        assert answered(whole(BackupServiceStub(channel).Backup), BackupRequest())
        assert answered(whole(channel.stream_stream(REFLECTION)), iter([]))
        assert health_of(server.address) == "SERVING"
        wait_until(lambda: all(len(lane.calls) <= CAPACITY for lane in all_lanes))
    wait_until(lambda: not any(lane.calls or lane.idle for lane in all_lanes))


def test_a_call_that_ends_with_no_request_is_refused(channel):
    assert code_of(channel.stream_unary(SELECT), iter([])) == StatusCode.UNIMPLEMENTED


def test_one_connection_has_a_bounded_number_of_watches(server, channel, monkeypatch):
    monkeypatch.setattr(health_service, "WATCHES_PER_CONNECTION", 1)
    watchers = server.running.listener.health_service.watchers

    def watch(through):
        return HealthStub(through).Watch(HealthCheckRequest(), timeout=PATIENCE)

    first = watch(channel)
    wait_until(lambda: watchers)
    assert watch(channel).code() == StatusCode.RESOURCE_EXHAUSTED
    with channel_to(server.address) as other:
        assert next(watch(other))
    first.cancel()
    wait_until(lambda: not watchers)
    assert next(watch(channel))


def test_a_backup_that_is_never_read_lets_go_of_its_copy_for_another(server, channel, monkeypatch):
    copies = set()

    def endless(*_):
        copies.add(copy := object())
        try:
            while True:
                yield bytes(2**20)
        finally:
            copies.remove(copy)

    monkeypatch.setattr(backup, "chunks", endless)
    with channel_to(server.address, NO_READING) as other:
        unread = BackupServiceStub(other).Backup(BackupRequest(), timeout=PATIENCE)
        wait_until(lambda: copies)
        (first_copy,) = copies
        second = BackupServiceStub(other).Backup(BackupRequest(), timeout=PATIENCE)
        assert next(second)
        assert first_copy not in copies
        for call in (unread, second):
            call.cancel()
    wait_until(lambda: not copies)


def test_large_replies_that_are_never_read_do_not_pile_up(server, monkeypatch):
    lane = server.running.lanes["select"]
    request = api.SelectBatchRequest(bandit="feed", contexts={"rows": 10_000}).SerializeToString()
    with channel_to(server.address, NO_READING) as other:
        select = other.unary_stream(f"{SELECT}Batch")
        unread = [select(request, timeout=PATIENCE) for _ in range(2)]
        wait_until(lambda: sum(call.size > 400_000 for call in list(lane.idle)) == len(unread))
        monkeypatch.setattr(lanes, "HELD_BYTES", 400_000)
        wait_until(lambda: len(lane.calls) < len(unread))
    wait_until(lambda: not lane.calls)


def test_a_long_select_stops_with_its_call_and_holds_back_no_exposures(
    server, channel, monkeypatch
):
    live, lane = server.live("wide"), server.running.lanes["select"]
    with held_at_checkpoints(monkeypatch, guard) as (reached, _):
        call = BanditServiceStub(channel).SelectBatch.future(LONG_SELECT, timeout=PATIENCE)
        wait_until(lambda: reached)
        call.cancel()
        wait_until(lambda: all(each.has_ended() for each in lane.long.holders))
    wait_until(lambda: not lane.calls)
    assert (len(reached), live.decisions_served) == (1, 0)
    with live.state as (_, selector):
        assert not selector.picker.reserved.any()


def test_long_selects_wait_for_each_other_and_count_once(server, channel):
    stub, lane = BanditServiceStub(channel), server.running.lanes["select"]
    with ExitStack() as holding:
        for number in range(lane.long.total):
            assert lane.long.try_take(number, f"connection {number}")
            holding.callback(lane.long.give_back, number)
        calls = []
        for count in range(1, CAPACITY // 2 + 1):
            calls.append(stub.SelectBatch.future(LONG_SELECT, timeout=PATIENCE))
            wait_until(lambda count=count: len(lane.long.waiting) == count)
        assert code_of(stub.SelectBatch, LONG_SELECT) == StatusCode.RESOURCE_EXHAUSTED
        assert code_of(stub.Select, api.SelectRequest(bandit="feed")) == StatusCode.OK
        calls.pop().cancel()
        wait_until(lambda: len(lane.long.waiting) == len(calls))
    assert {len(call.result().decisions.ids) for call in calls} == {400}
    assert server.state("wide").arms.table["exposures"].sum() == 400 * len(calls)
    with server.live("wide").state as (_, selector):
        assert not selector.picker.reserved.any()


def test_a_call_that_has_waited_for_half_of_its_time_goes_last():
    turns, order = Turns(1), []

    def take(taker, seconds_left):
        turns.wait_for(taker, "", seconds_left)
        order.append(taker)
        turns.give_back(taker)

    assert turns.try_take("holder", "")
    with ThreadPoolExecutor(3) as threads:
        for taker, seconds_left in (("stale", 0), ("first", 1000), ("second", 2000)):
            threads.submit(take, taker, seconds_left)
            wait_until(lambda taker=taker: taker in turns.waiting)
        turns.give_back("holder")
    assert order == ["first", "second", "stale"]


def test_one_connection_leaves_long_turns_for_others(server, channel, monkeypatch):
    lane = server.running.lanes["analysis"]
    with (
        channel_to(server.address) as other,
        held_at_checkpoints(monkeypatch, throttle) as (reached, go_on),
    ):
        calls = [AnalysisServiceStub(channel).Analyze.future(ANALYZE) for _ in range(5)]
        wait_until(lambda: (len(reached), len(lane.long.waiting)) == (2, 3))
        calls.append(AnalysisServiceStub(other).Analyze.future(ANALYZE))
        wait_until(lambda: len(reached) == 3)
        go_on.set()
        assert {call.result(PATIENCE).summary.trials for call in calls} == {200}


def test_an_analysis_stops_with_its_call(server, channel, monkeypatch):
    lane = server.running.lanes["analysis"]
    with held_at_checkpoints(monkeypatch, throttle) as (reached, _):
        call = AnalysisServiceStub(channel).Analyze.future(ANALYZE, timeout=PATIENCE)
        wait_until(lambda: reached)
        call.cancel()
        wait_until(lambda: all(each.has_ended() for each in lane.long.holders))
    wait_until(lambda: not lane.calls)
    assert len(reached) == 1


def test_an_analysis_waits_for_memory_for_as_long_as_its_call_lasts(server, channel):
    analyze = AnalysisServiceStub(channel).Analyze
    with throttle.memory_for(throttle.MEMORY_BUDGET):  # Alone, it may have more than the budget.
        patient, hasty = (analyze.future(ANALYZE, timeout=PATIENCE) for _ in range(2))
        wait_until(lambda: len(throttle._claims) == 3)
        hasty.cancel()
        wait_until(lambda: len(throttle._claims) == 2)
        assert not patient.done()
    assert patient.result().summary.trials == 200
