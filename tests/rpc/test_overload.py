"""Calls are held up by taking the bandit's lock, so that the load is exact and nothing is timed."""

import grpc
import pytest
from grpc import StatusCode
from grpc_health.v1.health_pb2 import HealthCheckRequest
from grpc_health.v1.health_pb2_grpc import HealthStub

from betabucket import Client
from betabucket.v1 import bandit_service_pb2 as api
from betabucket.v1.bandit_service_pb2_grpc import BanditServiceStub
from tests.operating import PATIENCE, channel_to, code_of, health_of
from tests.servers import LocalServer
from tests.valkey_servers import wait_until

CAPACITY = 40  # more than a lane has workers, so that some calls wait
SELECT = api.SelectRequest(bandit="feed")


@pytest.fixture
def server(tmp_path):
    with LocalServer(tmp_path, max_calls=CAPACITY) as running, Client(running.address) as client:
        for name in ("feed", "spare"):
            client.create_bandit(name, ["a"]).select()
        wait_until(lambda: not any(lane.calls for lane in running.running.lanes.values()))
        yield running


@pytest.fixture
def channel(server):
    with channel_to(server.address) as opened:
        yield opened


def send(count, method, request, lane):
    expected = len(lane.calls) + count
    calls = [method.future(request, timeout=PATIENCE) for _ in range(count)]
    wait_until(lambda: len(lane.calls) == expected)
    return calls


def test_calls_past_the_limit_are_shed_while_health_answers(server, channel):
    stub, lane = BanditServiceStub(channel), server.running.lanes["select"]
    with server.live("feed").state:
        admitted = send(CAPACITY, stub.Select, SELECT, lane)
        shed = [stub.Select.future(SELECT, timeout=PATIENCE) for _ in range(300)]
        assert {call.code() for call in shed} == {StatusCode.RESOURCE_EXHAUSTED}
        assert len(lane.calls) == CAPACITY
        assert health_of(server.address) == "SERVING"
    assert {call.result().arm for call in admitted} == {"a"}
    wait_until(lambda: not lane.calls)
    assert code_of(stub.Select, SELECT) == StatusCode.OK


def test_selects_do_not_wait_behind_updates_that_are_stuck(server, channel):
    stub = BanditServiceStub(channel)
    update = api.UpdateRequest(bandit="feed", id=stub.Select(SELECT).id, reward=1)
    with server.live("feed").state:
        stuck = send(CAPACITY, stub.Update, update, server.running.lanes["update"])
        assert code_of(stub.Update, update) == StatusCode.RESOURCE_EXHAUSTED
        assert code_of(stub.Select, api.SelectRequest(bandit="spare")) == StatusCode.OK
    assert {call.code() for call in stuck} == {StatusCode.OK}


def test_a_call_whose_deadline_passed_while_it_waited_is_not_run(server, channel):
    stub, lane = BanditServiceStub(channel), server.running.lanes["select"]
    served = server.live("spare").decisions_served
    with server.live("feed").state:
        running = send(32, stub.Select, SELECT, lane)
        late = stub.Select.future(api.SelectRequest(bandit="spare"), timeout=0.2)
        assert late.code() == StatusCode.DEADLINE_EXCEEDED
        # A deadline reaches the server rounded up, so the caller gives up a moment sooner.
        assert code_of(stub.Select, SELECT, timeout=0.2) == StatusCode.DEADLINE_EXCEEDED
    assert {call.code() for call in running} == {StatusCode.OK}
    wait_until(lambda: not lane.calls)
    assert server.live("spare").decisions_served == served


def test_health_watches_hold_no_worker_and_are_forgotten_when_they_end(server, channel):
    watches = [HealthStub(channel).Watch(HealthCheckRequest(), timeout=PATIENCE) for _ in range(99)]
    for watch in watches:
        next(watch)
    assert health_of(server.address) == "SERVING"
    assert code_of(BanditServiceStub(channel).Select, SELECT) == StatusCode.OK
    for watch in watches:
        watch.cancel()
    wait_until(lambda: not server.running.listener.health_service.watchers)


def test_bytes_that_are_no_request_and_unknown_methods_are_refused(channel):
    select = channel.unary_unary("/betabucket.v1.BanditService/Select")
    assert code_of(select, b"\xff\xff") == StatusCode.INVALID_ARGUMENT
    assert code_of(channel.unary_unary("/no.Such/Method"), b"") == StatusCode.UNIMPLEMENTED
    backup = channel.unary_stream("/betabucket.v1.BackupService/Backup")
    with pytest.raises(grpc.RpcError, match="not a BackupRequest"):
        next(backup(b"\xff\xff"))
