"""A Valkey primary with replicas, alone or watched by a Sentinel."""

from contextlib import ExitStack
from urllib.parse import quote, urlencode

from tests.valkey_servers import HOST, QUICK_SYNC, ValkeyServer, wait_until

SERVICE = "main"
# Sentinel's own periods, of up to 30 seconds, would be most of each failover.
_QUICK = ["info-period", 100, "ping-period", 100, "publish-period", 100, "tilt-period", 1000]


def follow(replica, primary):
    replica.client.replicaof(HOST, primary.port)
    wait_until(lambda: in_step(replica, primary))


def in_step(replica, primary):
    """Whether the replica is connected, and its primary has heard from it."""
    if replica.client.role()[2:4] != [primary.port, b"connected"]:
        return False
    return _is_listed(replica, primary)


def _is_listed(replica, primary):
    listed = primary.client.info("replication").values()
    wanted = {"port": replica.port, "state": "online"}.items()
    return any(isinstance(each, dict) and wanted <= each.items() for each in listed)


def cut_off(replica, primary):
    """With a password that the primary does not know, the replica cannot come back."""
    replica.client.config_set("masterauth", "wrong")
    replica.client.client_kill_filter(_type="master")
    wait_until(lambda: not _is_listed(replica, primary))


class ValkeyGroup:
    """The first of its `servers` starts as the primary."""

    def __init__(self, folder, *, replicas=1, **settings):
        self.servers = [
            ValkeyServer(folder / f"node-{number}", **QUICK_SYNC, **settings)
            for number in range(1 + replicas)
        ]

    @property
    def url(self):
        return self.servers[0].url

    def __enter__(self):
        with ExitStack() as started:
            self._start(started)
            self._started = started.pop_all()
        return self

    def __exit__(self, *_):
        self._started.close()

    def _start(self, started):
        primary, *replicas = map(started.enter_context, self.servers)
        for replica in replicas:
            follow(replica, primary)


class SentinelGroup(ValkeyGroup):
    """`sentinel` holds the settings of the Sentinel, such as its own password."""

    def __init__(self, folder, *, down_after_ms=30_000, sentinel=(), **settings):
        super().__init__(folder, **settings)
        self._down_after_ms = down_after_ms
        self.sentinel = ValkeyServer(folder / "sentinel", sentinel=True, **dict(sentinel))

    @property
    def url(self):
        password = self.servers[0].password
        login = f":{quote(password, safe='')}@" if password else ""
        options = {"sentinel_password": self.sentinel.password or ""}
        if self.sentinel.tls:
            options |= {"sentinel_tls": "yes", "ssl_ca_certs": self.sentinel.ca_file}
        address = f"{HOST}:{self.sentinel.port}"
        return f"valkey+sentinel://{login}{address}/{SERVICE}?{urlencode(options)}"

    def primary_of(self, _journal=None):
        _, port = self.ask("GET-MASTER-ADDR-BY-NAME", SERVICE)
        return next(server for server in self.servers if server.port == int(port))

    def ask(self, *words):
        return self.sentinel.client.execute_command("SENTINEL", *words)

    def fail_over_to(self, server):
        """Asks until it is done: a Sentinel declines if its news of a replica is a moment late."""

        def done():
            if self.primary_of() is server:
                return True
            self.ask("FAILOVER", SERVICE)
            return False

        wait_until(done)

    def wait_until_healthy(self):
        """Wait until the Sentinel sees one primary, and all other servers as its replicas."""
        wait_until(self._is_healthy, timeout=120)

    def _is_healthy(self):
        primary, state = self.primary_of(), self.sentinel.client.sentinel_master(SERVICE)
        replicas = self.sentinel.client.sentinel_slaves(SERVICE)
        fit = [r for r in replicas if (r["flags"], r["master-link-status"]) == ("slave", "ok")]
        return (
            (state["port"], state["flags"]) == (primary.port, "master")
            and len(fit) == len(self.servers) - 1
            and all(in_step(each, primary) for each in self.servers if each is not primary)
        )

    def _start(self, started):
        super()._start(started)
        started.enter_context(self.sentinel)
        primary = self.servers[0]
        settings = ["down-after-milliseconds", self._down_after_ms, "parallel-syncs", 9]
        settings += ["failover-timeout", 3 * self._down_after_ms]
        settings += ["auth-pass", primary.password] if primary.password else []
        self.ask("DEBUG", *_QUICK)
        self.ask("MONITOR", SERVICE, HOST, primary.port, 1)
        self.ask("SET", SERVICE, *settings)
        self.wait_until_healthy()
