import json
import shutil
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest
from grpc import StatusCode
from grpc_health.v1.health_pb2 import HealthCheckRequest
from grpc_health.v1.health_pb2_grpc import HealthStub
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import (
    ProtoReflectionDescriptorDatabase,
)

from betabucket import Client, UnavailableError, UpdateStatus
from betabucket.v1 import bandit_service_pb2 as api
from betabucket.v1.bandit_service_pb2_grpc import BanditServiceStub
from betabucket_server.journal.stores import open_store
from betabucket_server.rpc.addresses import Address, CannotStart
from betabucket_server.rpc.health import WRITES
from betabucket_server.rpc.server import Server
from tests.operating import PATIENCE, channel_to, code_of, health_of, status_name
from tests.servers import LocalServer
from tests.valkey_servers import ValkeyServer, require_valkey, wait_until


def watch(channel, service=""):
    request = HealthCheckRequest(service=service)
    return map(status_name, HealthStub(channel).Watch(request, timeout=PATIENCE))


def test_while_it_loads_health_says_so_and_calls_are_unavailable(server):
    seen = []

    def look():
        with channel_to(server.address) as channel:
            listing = code_of(BanditServiceStub(channel).ListBandits, api.ListBanditsRequest())
        seen.append((health_of(server.address), health_of(server.address, WRITES), listing))

    server.options["prepare"] = look
    server.restart()
    look()
    assert seen == [
        ("NOT_SERVING", "NOT_SERVING", StatusCode.UNAVAILABLE),
        ("SERVING", "SERVING", StatusCode.OK),
    ]


def test_health_knows_the_services_and_no_others(server):
    assert health_of(server.address, "betabucket.v1.BanditService") == "SERVING"
    with channel_to(server.address) as channel:
        unknown = HealthCheckRequest(service="nonsense")
        assert code_of(HealthStub(channel).Check, unknown) == StatusCode.NOT_FOUND
        assert next(watch(channel, "nonsense")) == "SERVICE_UNKNOWN"


def test_with_the_store_down_a_server_is_healthy_for_selects_and_not_for_writes(tmp_path):
    require_valkey()
    with (
        ValkeyServer(tmp_path) as valkey,
        LocalServer(valkey.url) as server,
        Client(server.address, timeout=PATIENCE) as client,
        channel_to(server.address) as channel,
    ):
        feed = client.create_bandit("feed", ["a"])
        decision, writes = feed.select(), watch(channel, WRITES)
        assert next(writes) == "SERVING"
        valkey.kill()
        assert next(writes) == "NOT_SERVING"
        assert health_of(server.address) == "SERVING"
        assert feed.select().arm == "a"
        with pytest.raises(UnavailableError):
            feed.update(decision.id, 1, timeout=0.2)
        valkey.start()
        assert next(writes) == "SERVING"
        assert feed.update(decision.id, 1) is UpdateStatus.APPLIED


def test_a_drain_finishes_calls_under_way_and_does_not_wait_for_watchers(server, client):
    decision = client.create_bandit("feed", ["a"]).select()
    update = api.UpdateRequest(bandit="feed", id=decision.id, reward=1)
    with channel_to(server.address) as channel, ThreadPoolExecutor(1) as stopper:
        statuses = watch(channel)
        assert next(statuses) == "SERVING"
        with server.live("feed").state:
            call = BanditServiceStub(channel).Update.future(update, timeout=PATIENCE)
            wait_until(lambda: server.running.lanes["update"].calls)
            stopped = stopper.submit(server.running.stop, grace=2 * PATIENCE)
            assert list(statuses) == ["NOT_SERVING"]
            assert not stopped.done()
        assert call.code() == StatusCode.OK
        stopped.result(PATIENCE)
    server.restart()
    assert [row.successes for row in client.bandit("feed").posteriors()] == [1]


def test_connections_are_ended_by_age_and_no_caller_notices(tmp_path):
    with (
        LocalServer(tmp_path, connection_age=0.1) as server,
        Client([server.address, server.address], timeout=PATIENCE) as client,
        channel_to(server.address) as channel,
    ):
        feed, states = client.create_bandit("feed", ["a"]), []
        grpc.channel_ready_future(channel).result(PATIENCE)
        channel.subscribe(states.append)
        wait_until(lambda: feed.select().arm and grpc.ChannelConnectivity.IDLE in states)
        channel.unsubscribe(states.append)
        assert feed.update(feed.select().id, 1) is UpdateStatus.APPLIED


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
def test_a_taken_port_is_refused_and_the_store_is_released(server, tmp_path, host):
    taken = f"{host}:{server.address.rpartition(':')[2]}"
    with pytest.raises(CannotStart, match="already in use"):
        Server(open_store(str(tmp_path / "second")), taken)
    with pytest.raises(CannotStart, match="already in use"):
        Server(open_store(str(tmp_path / "second")), metrics=taken)
    with LocalServer(tmp_path / "second") as second:
        assert health_of(second.address) == "SERVING"


@pytest.mark.parametrize(
    "text", ["", "host", ":1", "127.0.0.1:65536", "::1:80", "[:::]:1", "unix:/x"]
)
def test_a_malformed_address_is_refused(text):
    with pytest.raises(CannotStart, match="cannot listen on"):
        Address.parse(text)


def test_a_stopped_server_leaves_no_thread(tmp_path):
    before = set(threading.enumerate())
    with LocalServer(tmp_path, metrics="0") as server:
        assert health_of(server.address) == "SERVING"
    wait_until(lambda: set(threading.enumerate()) <= before)


def test_reflection_describes_the_services(server):
    with channel_to(server.address) as channel:
        database = ProtoReflectionDescriptorDatabase(channel)
        services = set(database.get_services())
        assert {"betabucket.v1.BanditService", "grpc.health.v1.Health"} <= services
        assert all(database.FindFileContainingSymbol(name).service for name in services)


@pytest.mark.skipif(not shutil.which("grpcurl"), reason="grpcurl is not on PATH")
def test_grpcurl_works_with_no_proto_file(server):
    def grpcurl(method, **request):
        command = ["grpcurl", "-plaintext", "-d", json.dumps(request), server.address, method]
        return json.loads(subprocess.check_output(command, timeout=PATIENCE))

    service = "betabucket.v1.BanditService"
    assert grpcurl("grpc.health.v1.Health/Check") == {"status": "SERVING"}
    grpcurl(f"{service}/CreateBandit", bandit="feed", arms=["a"])
    decision = grpcurl(f"{service}/Select", bandit="feed")
    reply = grpcurl(f"{service}/Update", bandit="feed", id=decision["id"], reward=1)
    assert reply == {"status": "UPDATE_STATUS_APPLIED"}
