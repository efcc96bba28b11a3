import importlib
import logging
import pkgutil

import grpc
import pytest
from grpc import StatusCode

from betabucket import TLS, AuthError, Client, ConflictError, UnavailableError, UpdateStatus, v1
from betabucket_server.rpc.addresses import Address, CannotStart
from betabucket_server.rpc.grpc_front import listener
from betabucket_server.rpc.methods.table import Role, all_methods
from betabucket_server.rpc.security import Security, Tokens
from tests.operating import (
    TOKENS,
    bearer,
    certificates,
    channel_to,
    code_of,
    health_of,
    with_tokens,
)
from tests.servers import LocalServer

RPCS = [
    (service.full_name, method.name)
    for found in pkgutil.iter_modules(v1.__path__)
    if found.name.endswith("_pb2")
    for service in importlib.import_module(
        f"betabucket.v1.{found.name}"
    ).DESCRIPTOR.services_by_name.values()
    for method in service.methods
] + [(name, "ServerReflectionInfo") for name in listener.REFLECTION_NAMES]
ROLES = {method.rpc.name: method.role for method in all_methods()}
ROLES["ServerReflectionInfo"] = Role.READ


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    with LocalServer(tmp_path_factory.mktemp("data"), security=with_tokens()) as server:
        yield server


def status(channel, service, method, metadata=None):
    """Send an empty request, whatever the method's kind."""
    call = channel.stream_stream(f"/{service}/{method}")
    return code_of(lambda **options: list(call(iter([b""]), **options)), metadata=metadata)


def test_every_rpc_has_a_role():
    assert len(RPCS) > 20
    assert [rpc for rpc in RPCS if rpc[1] not in ROLES] == []


def test_only_selects_and_updates_are_added_by_the_serve_role():
    served = {method for _, method in RPCS if ROLES[method] is Role.SERVE}
    assert served == {
        "Select",
        "SelectBatch",
        "RerankBatch",
        "Update",
        "UpdateBatch",
        "Withdraw",
        "Prefetch",
        "ReportServed",
        "AssignBatch",
        "Retract",
    }


def test_every_rpc_is_refused_to_all_but_the_roles_that_allow_it(guarded):
    with channel_to(guarded.address) as channel:
        for rpc in RPCS:
            assert status(channel, *rpc) == StatusCode.UNAUTHENTICATED, rpc
            for role in Role:
                code = status(channel, *rpc, bearer(TOKENS[role.name.lower()]))
                assert code not in (StatusCode.UNAUTHENTICATED, StatusCode.UNIMPLEMENTED), rpc
                needed = Role.SERVE if rpc[1] == "CreateBandit" else ROLES[rpc[1]]
                assert (code == StatusCode.PERMISSION_DENIED) == (role < needed), rpc


def test_each_role_can_do_its_own_work_and_no_more(guarded):
    reader, backend, admin = (Client(guarded.address, token=each) for each in TOKENS.values())
    with reader, backend, admin:
        admin.create_bandit("feed", ["a"])
        feed = backend.bandit("feed")
        assert feed.update(feed.select().id, 1) is UpdateStatus.APPLIED
        assert [row.successes for row in reader.bandit("feed").posteriors()] == [1]
        with pytest.raises(AuthError, match="needs the serve role; the token has read"):
            reader.bandit("feed").select()
        with pytest.raises(AuthError, match="needs the admin role"):
            backend.delete_bandit("feed")


def test_a_backend_may_declare_its_bandit_if_that_changes_nothing(guarded):
    reader, backend, admin = (Client(guarded.address, token=each) for each in TOKENS.values())
    with reader, backend, admin:
        declared = admin.create_bandit("declared", ["a", "b"], half_life=60)
        assert backend.create_bandit("declared", ["a"], half_life=60).select().arm in "ab"
        with pytest.raises(ConflictError, match="half_life"):
            backend.create_bandit("declared", ["a"])
        for caller, name, arms in [
            (backend, "declared", ["a", "c"]),
            (backend, "undeclared", []),
            (reader, "declared", ["a"]),
        ]:
            with pytest.raises(AuthError, match="needs the admin role"):
                caller.create_bandit(name, arms, half_life=60)
        assert [arm.name for arm in declared.arms()] == ["a", "b"]
        assert "undeclared" not in admin.list_bandits()


@pytest.mark.parametrize(
    "header",
    ["", "Bearer ", TOKENS["admin"], f"Basic {TOKENS['admin']}"]
    + [f"Bearer {token}" for token in (TOKENS["admin"][:-1], TOKENS["admin"] + "0", "admin")],
)
def test_a_token_that_is_nearly_right_is_refused_and_not_logged(guarded, header, caplog):
    caplog.set_level(logging.DEBUG)
    with channel_to(guarded.address) as channel:
        call = channel.unary_unary("/betabucket.v1.BanditService/ListBandits")
        with pytest.raises(grpc.RpcError) as refusal:
            call(b"", metadata=[("authorization", header)], timeout=60)
    assert refusal.value.code() == StatusCode.UNAUTHENTICATED
    assert "0123456789" not in caplog.text + refusal.value.details()


def test_health_needs_no_token(guarded):
    assert health_of(guarded.address) == "SERVING"


def test_tokens_are_read_from_lines_and_lists():
    text = f"# the dashboards\r\nread:{TOKENS['read']}  # until May\n\nserve:{'s' * 16}\n"
    tokens = Tokens({"file": text, "variable": f"admin:{'a' * 16}, serve:{'t' * 16}"})
    shown = [TOKENS["read"], "s" * 16, "t" * 16, "a" * 16, "until"]
    roles = [Role.READ, Role.SERVE, Role.SERVE, Role.ADMIN, None]
    assert [tokens.role_of(bearer(token)) for token in shown] == roles


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("", "has no tokens"),
        ("# nothing\n", "has no tokens"),
        ("admin:", "entry 1"),
        ("admin:secret", "entry 1"),
        ("secret-secret-secret", "entry 1"),
        ("read:secret-secret-secret root:secret-secret-secret", "entry 2"),
        ("read:secret-secret-secret admin:secret-secret-secret", "a second role"),
    ],
)
def test_bad_tokens_stop_the_start_and_are_not_echoed(text, complaint):
    with pytest.raises(CannotStart, match=complaint) as refusal:
        Tokens({"the file": text})
    assert "secret" not in str(refusal.value)


@pytest.mark.parametrize("listen", ["0.0.0.0:50051", "[::]:50051", "192.0.2.1:50051"])
def test_beyond_loopback_needs_authentication_and_tokens_need_tls(listen, tmp_path):
    address = Address.parse(listen)  # Nothing is bound.
    for security, flag in [
        (Security(), "--allow-unauthenticated"),
        (Security(cert=tmp_path), "--allow-unauthenticated"),
        (Security(allow_plaintext_tokens=True), "--allow-unauthenticated"),
        (with_tokens(), "--allow-plaintext-tokens"),
        (with_tokens(allow_unauthenticated=True), "--allow-plaintext-tokens"),
    ]:
        with pytest.raises(CannotStart, match=flag):
            security.check_exposure(address)
    Security(allow_unauthenticated=True).check_exposure(address)
    Security(cert=tmp_path, client_ca=tmp_path).check_exposure(address)
    with_tokens(cert=tmp_path).check_exposure(address)
    with_tokens(allow_plaintext_tokens=True).check_exposure(address)


def assert_cannot_connect(address, **options):
    with Client(address, timeout=0.3, **options) as client, pytest.raises(UnavailableError):
        client.create_bandit("intruder")


def test_tls_serves_those_who_trust_the_certificate(tmp_path):
    files, token = certificates(tmp_path / "tls"), TOKENS["admin"]
    with LocalServer(tmp_path / "data", security=with_tokens(**files.server)) as server:
        assert_cannot_connect(server.address, token=token)
        stranger = certificates(tmp_path / "other")
        assert_cannot_connect(server.address, token=token, tls=TLS(ca=stranger.ca))
        with Client(server.address, token=token, tls=TLS(ca=files.ca)) as client:
            assert list(client.list_bandits()) == []


def test_mutual_tls_admits_only_the_authoritys_clients(tmp_path):
    files, stranger = certificates(tmp_path / "tls"), certificates(tmp_path / "other")
    security = Security(**files.server, client_ca=files.ca)
    with LocalServer(tmp_path / "data", security=security) as server:
        assert_cannot_connect(server.address, tls=TLS(ca=files.ca))
        assert_cannot_connect(server.address, tls=TLS(ca=files.ca, **stranger.client))
        with Client(server.address, tls=TLS(ca=files.ca, **files.client)) as client:
            assert list(client.list_bandits()) == []


def test_wrong_tls_files_are_named_and_never_mean_plaintext(tmp_path):
    files = certificates(tmp_path / "tls")
    (empty := tmp_path / "empty").touch()
    for security, complaint in [
        (Security(cert=files.server["cert"]), "needs both"),
        (Security(client_ca=files.ca), "needs both"),
        (Security(cert=files.server["cert"], key=files.client["key"]), "its own unencrypted key"),
        (Security(**files.server, client_ca=empty), "empty holds no PEM certificate"),
    ]:
        with pytest.raises(CannotStart, match=complaint):
            LocalServer(tmp_path / "data", security=security)
