"""Real Valkey servers on loopback, as plain classes and as pytest fixtures."""

import os
import re
import shutil
import signal
import socket
import subprocess
from contextlib import ExitStack, suppress
from functools import partial
from itertools import combinations, cycle
from urllib.parse import quote, urlencode

import pytest
import trustme
import valkey
from valkey.crc import key_slot

from tests import waiting

HOST = "127.0.0.1"
SLOTS = 16384
# In any other way, a new replica's copy waits for a timer that fires once a second.
QUICK_SYNC = {"repl_diskless_sync": "no", "repl_diskless_load": "swapdb", "hz": 50}


def require_valkey():
    if shutil.which("valkey-server"):
        return
    if os.environ.get("BETABUCKET_REQUIRE_VALKEY"):
        pytest.fail("valkey-server is not on PATH, and BETABUCKET_REQUIRE_VALKEY is set")
    pytest.skip("valkey-server is not on PATH")


def wait_until(condition, timeout=30, tolerating=valkey.ValkeyError):
    return waiting.wait_until(condition, timeout, tolerating)


def freeze(process):
    """Stop a child, and wait until it has: its threads run on for a moment after the signal."""
    process.send_signal(signal.SIGSTOP)
    os.waitid(os.P_PID, process.pid, os.WSTOPPED)


def free_port():
    with socket.socket() as probe:
        probe.bind((HOST, 0))
        return probe.getsockname()[1]


def _config_line(name, value):
    words = value if isinstance(value, tuple) else [value]
    return " ".join([name.replace("_", "-"), *(f'"{word}"' for word in words)]) + "\n"


class ValkeyServer:
    """One server that syncs each write. `settings` are lines of valkey.conf, with _ for -."""

    def __init__(self, folder, *, password=None, tls=False, name=HOST, sentinel=False, **settings):
        folder.mkdir(parents=True, exist_ok=True)
        self.folder = folder
        self.password = password
        self.tls = tls
        self.ca_file = folder / "ca.pem"
        self.process = None
        self.port = self.bus_port = self.client = None
        self.settings = {"appendonly": "yes", "appendfsync": "always", "save": "", **settings}
        self._command = ["valkey-server", "valkey.conf"]
        if sentinel:
            self.settings, self._command = settings, [*self._command, "--sentinel"]
        if password:
            self.settings["requirepass"] = password
        if tls:
            authority, certificate = trustme.CA(), folder / "server.pem"
            authority.cert_pem.write_to_path(self.ca_file)
            authority.issue_cert(name).private_key_and_cert_chain_pem.write_to_path(certificate)
            files = {"tls_cert_file": certificate, "tls_key_file": certificate}
            self.settings = {**files, "tls_auth_clients": "no", **self.settings}

    @property
    def url(self):
        login = f":{quote(self.password, safe='')}@" if self.password else ""
        if self.tls:
            query = urlencode({"ssl_ca_certs": self.ca_file})
            return f"valkeys://{login}{HOST}:{self.port}?{query}"
        return f"valkey://{login}{HOST}:{self.port}"

    def __enter__(self):
        # Another test may take a free port first.
        for _ in range(5):
            self.port, self.bus_port = free_port(), free_port()
            with suppress(ChildProcessError):
                self.start()
                return self
        raise ChildProcessError(self._log())

    def __exit__(self, *_):
        self.kill()

    def start(self):
        """Start again after `kill`, on the same port and data."""
        ports = {"port": 0, "tls_port": self.port} if self.tls else {"port": self.port}
        settings = {"bind": HOST, "cluster_port": self.bus_port, **ports, **self.settings}
        lines = [_config_line(name, value) for name, value in settings.items()]
        (self.folder / "valkey.conf").write_text("".join(lines))
        with (self.folder / "valkey.log").open("w") as log:
            self.process = subprocess.Popen(self._command, cwd=self.folder, stdout=log, stderr=log)
        tls = {"ssl": True, "ssl_ca_certs": self.ca_file} if self.tls else {}
        self.client = valkey.Valkey(
            HOST, self.port, password=self.password, socket_timeout=10, **tls
        )
        try:
            wait_until(self._is_ready)
        except BaseException:
            self.kill()
            raise

    def kill(self):
        """End it as a crash would."""
        self.process.kill()
        self.process.wait()
        self.client.close()

    def restart(self):
        self.kill()
        self.start()

    def restart_from(self, folder):
        """Start again with a copy of its files that was made earlier."""
        self.kill()
        shutil.copytree(folder, self.folder, dirs_exist_ok=True)
        self.start()

    def clear(self):
        self.client.flushall()

    def is_primary(self):
        return self.process.poll() is None and self.client.role()[0] == b"master"

    def _is_ready(self):
        if self.process.poll() is not None:
            raise ChildProcessError(self._log())
        # The log, since whatever answers on the port may be another test's.
        started = re.search("Ready to accept connections|Sentinel ID is", self._log())
        return started and self.client.ping()

    def _log(self):
        return (self.folder / "valkey.log").read_text()


class ValkeyCluster:
    """Three primaries with `replicas` each. A dead one is replaced soon after the timeout."""

    def __init__(self, folder, *, replicas=0, node_timeout_ms=1000, **settings):
        self.servers = [
            ValkeyServer(
                folder / f"node-{number}",
                cluster_enabled="yes",
                cluster_node_timeout=node_timeout_ms,
                cluster_ping_interval=100,  # or news would spread only as fast as nodes time out
                cluster_replica_validity_factor=0,
                cluster_allow_replica_migration="no",
                **QUICK_SYNC,
                **settings,
            )
            for number in range(3 * (1 + replicas))
        ]

    @property
    def url(self):
        first = self.servers[0]
        addresses = ",".join(f"{HOST}:{server.port}" for server in self.servers)
        return first.url.replace(f"{HOST}:{first.port}", addresses)

    def __enter__(self):
        with ExitStack() as started:
            for server in self.servers:
                started.enter_context(server)
            self._form()
            self._started = started.pop_all()
        return self

    def __exit__(self, *_):
        self._started.close()

    def primary_of(self, journal):
        """Return the server that holds a journal, in the view of the first that is running."""
        witness = next(server for server in self.servers if server.process.poll() is None)
        slot = key_slot(journal.encode())
        for first, last, (_, port, *_), *_ in cluster_command(witness, "SLOTS"):
            if first <= slot <= last:
                return next(server for server in self.servers if server.port == port)
        raise LookupError(f"no server holds slot {slot}")

    def clear(self):
        for server in self.servers:
            if server.is_primary():
                server.clear()

    def wait_until_healthy(self):
        """Wait until every running node serves, and every running replica has its copy."""
        for server in self.servers:
            if server.process.poll() is None:
                wait_until(lambda server=server: _is_healthy(server))

    def _form(self):
        primaries, replicas = self.servers[:3], self.servers[3:]
        for number, server in enumerate(primaries):
            first, end = SLOTS * number // 3, SLOTS * (number + 1) // 3
            cluster_command(server, "ADDSLOTSRANGE", first, end - 1)
            cluster_command(server, "SET-CONFIG-EPOCH", number + 1)
        for one, other in combinations(self.servers, 2):
            cluster_command(one, "MEET", HOST, other.port, other.bus_port)
        for replica, primary in zip(replicas, cycle(primaries)):
            primary_id = cluster_command(primary, "MYID")
            wait_until(partial(cluster_command, replica, "REPLICATE", primary_id))
        self.wait_until_healthy()
        # A failover needs the voters to know who is whose replica.
        wait_until(lambda: all(_replicas_known(s) == len(replicas) for s in self.servers))


def cluster_command(server, *words):
    return server.client.execute_command("CLUSTER", *words)


def _replicas_known(server):
    return cluster_command(server, "NODES").count(b"slave")


def _is_healthy(server):
    in_step = server.is_primary() or server.client.role()[3] == b"connected"
    return in_step and b"cluster_state:ok" in cluster_command(server, "INFO")


@pytest.fixture(scope="session")
def valkey_server(tmp_path_factory):
    """Shared by a worker's tests. One that kills or reconfigures a server starts its own."""
    require_valkey()
    with ValkeyServer(tmp_path_factory.mktemp("valkey")) as server:
        yield server


@pytest.fixture
def valkey_url(valkey_server):
    valkey_server.clear()
    return valkey_server.url


@pytest.fixture(scope="session")
def valkey_cluster(tmp_path_factory):
    require_valkey()
    # Patient, so that a busy machine is not taken for a dead node.
    with ValkeyCluster(tmp_path_factory.mktemp("cluster"), node_timeout_ms=15_000) as cluster:
        yield cluster


@pytest.fixture
def valkey_cluster_url(valkey_cluster):
    valkey_cluster.clear()
    return valkey_cluster.url
