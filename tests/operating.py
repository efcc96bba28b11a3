"""What the tests of security and operations share: raw calls, certificates and the command."""

import os
import subprocess
import sys
from contextlib import contextmanager
from types import SimpleNamespace

import grpc
import trustme
from grpc_health.v1.health_pb2 import HealthCheckRequest, HealthCheckResponse
from grpc_health.v1.health_pb2_grpc import HealthStub

from betabucket_server.rpc.security import Security, Tokens

TOKENS = {role: f"{role}-0123456789abcdef" for role in ("read", "serve", "admin")}
TOKENS_TEXT = ",".join(f"{role}:{token}" for role, token in TOKENS.items())
PATIENCE = 60
BETABUCKET = [sys.executable, "-m", "betabucket_cli"]


def with_tokens(**more):
    return Security(tokens=Tokens({"the test": TOKENS_TEXT}), **more)


def bearer(token):
    return [("authorization", f"Bearer {token}")]


def channel_to(address, *options):
    return grpc.insecure_channel(address, [("grpc.use_local_subchannel_pool", 1), *options])


def code_of(call, *arguments, timeout=PATIENCE, **options):
    try:
        call(*arguments, timeout=timeout, **options)
    except grpc.RpcError as error:
        return error.code()
    return grpc.StatusCode.OK


def health_of(address, service=""):
    with channel_to(address) as channel:
        reply = HealthStub(channel).Check(HealthCheckRequest(service=service), timeout=PATIENCE)
    return status_name(reply)


def status_name(reply):
    return HealthCheckResponse.ServingStatus.Name(reply.status)


def certificates(folder):
    """An authority, and the files of a server and a client that it vouches for."""
    folder.mkdir()
    authority = trustme.CA()
    files = SimpleNamespace(ca=folder / "ca.pem")
    authority.cert_pem.write_to_path(files.ca)
    for holder, name in (("server", "127.0.0.1"), ("client", "client.test")):
        issued, cert, key = authority.issue_cert(name), *(folder / f"{holder}.{e}" for e in "ck")
        issued.cert_chain_pems[0].write_to_path(cert)
        issued.private_key_pem.write_to_path(key)
        setattr(files, holder, {"cert": cert, "key": key})
    return files


@contextmanager
def process(*arguments, env=(), under=(), **options):
    """The command as a child, with both of its outputs piped. It does not outlive the block."""
    inherited = {k: v for k, v in os.environ.items() if not k.startswith("BETABUCKET_")}
    with subprocess.Popen(
        [*under, *BETABUCKET, *map(str, arguments)],
        env=inherited | {name: str(value) for name, value in dict(env).items()},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        **options,
    ) as child:
        try:
            yield child
        finally:
            child.kill()


def address_of(child):
    line = child.stdout.readline()
    assert line.startswith("listening on "), child.stderr.read()
    return line.split()[-1]
