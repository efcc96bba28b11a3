"""The Connect protocol, and that it gives what gRPC gives."""

import gzip
import ssl
from base64 import b64decode
from concurrent.futures import ThreadPoolExecutor
from urllib.request import urlopen

import pytest

from betabucket import Client
from betabucket.v1 import bandit_service_pb2 as api
from betabucket.v1.types_pb2 import ErrorDetail
from betabucket_server.rpc.addresses import CannotStart
from betabucket_server.rpc.http_front.connect import STATUSES
from betabucket_server.rpc.methods.errors import ALL_CODES
from betabucket_server.rpc.methods.table import Role, all_methods
from tests.cli.jobs import wait_until
from tests.operating import TOKENS, bearer, certificates, with_tokens
from tests.rpc.http_front.calling import accepted, call, connect, connections_of, reply, send
from tests.servers import LocalServer

UNARY = [method for method in all_methods() if not method.rpc.server_streaming]
SELECT = {"bandit": "feed", "segment": "new"}


def test_a_decision_from_one_protocol_is_rewarded_once_through_either(server, feed):
    status, decision = call(server, "Select", SELECT | {"candidates": ["b"]})
    assert (status, decision["arm"], decision["segment"]) == (200, "b", "new")
    assert feed.update(decision["id"], 1) == "applied"
    again = call(server, "Update", {"bandit": "feed", "id": decision["id"], "reward": 1})
    assert again[1]["status"] == "UPDATE_STATUS_DUPLICATE"


def test_a_large_binary_request_may_be_compressed(server, feed):
    request = api.SelectBatchRequest(bandit="feed", contexts={"segments": ["new"] * 20_000})
    headers = {"content-type": "application/proto", "content-encoding": "gzip"}
    _, body = call(server, "SelectBatch", gzip.compress(request.SerializeToString()), headers)
    assert len(set(api.SelectBatchResponse.FromString(body).decisions.ids)) == 20_000
    wait_until(lambda: not server.running.lanes["select"].calls)


def test_an_offer_of_http2_is_passed_over(server, feed):
    offer = {"Connection": "Upgrade, HTTP2-Settings", "HTTP2-Settings": "", "Upgrade": "h2c"}
    assert call(server, "Select", SELECT, offer)[1]["segment"] == "new"


def test_a_refusal_has_its_detail_in_plain_json_and_for_connects_clients(server, feed):
    request = {"bandit": "feed", "ids": ["x", "y"], "rewards": [0, 2]}
    status, error = call(server, "UpdateBatch", request)
    (detail,) = error["details"]
    assert (status, error["code"]) == (400, "invalid_argument")
    assert (detail["debug"]["field"], detail["debug"]["rows"]) == ("rewards", [1])
    packed = b64decode(detail["value"] + "==")
    assert ErrorDetail.FromString(packed) == ErrorDetail(field="rewards", rows=[1])


@pytest.mark.parametrize(
    ("method", "body", "headers", "status", "words"),
    [
        ("Select", {"bandit": "none"}, {}, 404, "none"),
        ("Select", {"segmnet": "x"}, {}, 400, "'segmnet'; did you mean 'segment'"),
        ("Select", b"\xff", {"content-type": "application/proto"}, 400, "not a SelectRequest"),
        ("Select", SELECT, {"connect-timeout-ms": "1s"}, 400, "Connect-Timeout-Ms"),
        ("Select", SELECT, {"connect-timeout-ms": "0"}, 504, "deadline"),
        ("Select", SELECT, {"content-encoding": "br"}, 501, "gzip"),
        ("Select", SELECT, {"content-encoding": "gzip"}, 400, "not gzip"),
        ("Select", gzip.compress(b"{}", mtime=0)[:-4], {"content-encoding": "gzip"}, 400, "whole"),
        ("SelectBatch", {"bandit": "feed", "contexts": {"rows": 10**6}}, {}, 429, "limit"),
        ("Select", SELECT, {"connection": "upgrade", "upgrade": "other"}, 501, "Upgrade"),
        ("Choose", {}, {}, 404, "/openapi.json"),
        ("/betabucket.v1.BackupService/Backup", {}, {}, 404, "no unary method"),
        ("/health", {}, {}, 405, "GET"),
    ],
)
def test_a_bad_call_is_told_why(server, feed, method, body, headers, status, words):
    got, error = call(server, method, body, headers)
    assert got == status
    assert words in error["message"]


def test_every_code_has_a_status():
    assert ALL_CODES - {"OK"} <= STATUSES.keys()


def test_the_description_has_every_unary_method_and_no_packed_bytes(server):
    _, description = call(server, "/openapi.json", verb="GET")
    assert description["paths"].keys() == {method.path for method in UNARY}
    schemas = description["components"]["schemas"]
    for method in UNARY:
        for message in (method.rpc.input_type, method.rpc.output_type):
            assert [*schemas[message.name]["properties"]] == [f.json_name for f in message.fields]
    assert [name for name in schemas if "base64" in str(schemas[name])] == ["BackupResponse"]


def test_calls_are_counted_with_those_of_grpc(server, feed):
    def counted(code):
        with urlopen(f"http://{server.running.metrics_address}/metrics") as page:
            series = f'betabucket_calls_total{{code="{code}",method="Select"}} '
            return float(page.read().decode().partition(series)[2].split()[0])

    before = counted("OK"), counted("INVALID_ARGUMENT")
    feed.select("new")
    call(server, "Select", SELECT)
    call(server, "Select", {"wrong": 1})
    assert (counted("OK"), counted("INVALID_ARGUMENT")) == (before[0] + 2, before[1] + 1)


def test_a_full_lane_sheds_calls(server, feed, monkeypatch):
    monkeypatch.setattr(server.running.lanes["select"], "capacity", 0)
    status, error = call(server, "Select", SELECT)
    assert (status, "details" in error) == (429, False)


def test_health_follows_the_server(server, monkeypatch):
    assert call(server, "/health/betabucket.writes", verb="GET") == (200, {"status": "SERVING"})
    monkeypatch.setattr(server.running.health, "ready", False)
    assert call(server, "/health", verb="GET") == (503, {"status": "NOT_SERVING"})


def test_every_method_needs_its_role_and_mutual_tls_its_certificate(tmp_path):
    files = certificates(tmp_path / "tls")
    security = with_tokens(client_ca=files.ca, **files.server)
    tls = ssl.create_default_context(cafile=files.ca)
    with LocalServer(tmp_path / "data", http="0", security=security) as server:
        with pytest.raises((ssl.SSLError, ConnectionError)):
            call(server, "ListBandits", {}, dict(bearer(TOKENS["admin"])), tls=tls)
        tls.load_cert_chain(*files.client.values())
        http = connect(server, tls)

        def status(method, token):
            send(http, method.path, {}, {"host": "any.test", **dict(bearer(token))})
            with http.getresponse() as response:
                response.read()
                return response.status

        for method in UNARY:
            assert status(method, "wrong") == 401
            least = method.fallback[0] if method.fallback else method.role
            for role, token in TOKENS.items():
                if (held := Role[role.upper()]) < least or held >= method.role:
                    assert (status(method, token) == 403) == (held < least), (method.path, role)
        http.close()


def test_it_does_not_listen_beyond_loopback_unguarded(tmp_path):
    with pytest.raises(CannotStart, match="--allow-unauthenticated"):
        LocalServer(tmp_path, http="0.0.0.0:0")


def test_a_drain_answers_calls_under_way_and_closes_idle_connections(tmp_path):
    with LocalServer(tmp_path, http="0") as server, ThreadPoolExecutor() as threads:
        with Client(server.address, timeout=60) as client:
            client.create_bandit("feed", ["a"])
        idle, busy = accepted(server), accepted(server)
        with server.live("feed").state:
            send(busy, "Select", SELECT)
            wait_until(lambda: any(each.answering for each in list(connections_of(server))))
            stopping = threads.submit(server.running.stop, 60)
            assert idle.sock.recv(1) == b""
        assert reply(busy)[1]["arm"] == "a"
        stopping.result()
        idle.close()


def test_a_change_of_settings_takes_the_spelling_of_json_and_is_never_passed_over(server, feed):
    change = {"bandit": "feed", "settings": {"halfLife": 600}}
    status, refusal = call(server, "ConfigureBandit", change)
    assert (status, refusal["details"][0]["debug"]["field"]) == (400, "fields")
    assert call(server, "ConfigureBandit", change | {"fields": ["halfLife"]})[0] == 200
    status, unchanged = call(server, "ConfigureBandit", change)
    assert (status, unchanged["bandit"]["settings"]["halfLife"]) == (200, 600)
