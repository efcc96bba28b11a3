"""The HTTP server: its port, its thread, and how it stops."""

import asyncio
import logging
import math
import threading
from collections.abc import Collection
from time import monotonic

import uvicorn
import uvloop

from betabucket_server.rpc.addresses import Address
from betabucket_server.rpc.gate import Gate
from betabucket_server.rpc.health import Health
from betabucket_server.rpc.http_front import connection
from betabucket_server.rpc.http_front.app import App
from betabucket_server.rpc.http_front.dispatch import Dispatcher
from betabucket_server.rpc.lanes import SWEEP_INTERVAL, Lanes
from betabucket_server.rpc.security import Security

# It warns of each malformed request, so anyone who reaches the port could fill the log.
logging.getLogger("uvicorn.error").setLevel(logging.ERROR)


class HttpListener:
    """Answers at `address` from the moment it is made."""

    def __init__(
        self,
        address: Address,
        gate: Gate,
        lanes: Lanes,
        health: Health,
        security: Security,
        host_names: Collection[str],
        connection_age: float,
    ) -> None:
        security.check_exposure(address)
        tls = security.ssl_context()
        self._socket = address.bind()
        self.address = address._replace(port=self._socket.getsockname()[1])
        self.url = f"{'https' if tls else 'http'}://{self.address}"
        self._loop = uvloop.new_event_loop()
        # A page that rebinds its name to us has no token, and our certificate is not for its name.
        known_as = None if tls or security.tokens else host_names
        config = uvicorn.Config(
            App(gate, health, Dispatcher(self._loop, lanes["update"]), known_as),
            http=connection.Connection,
            interface="asgi3",
            ws="none",
            lifespan="off",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            date_header=False,
            limit_connection_max_age=math.ceil(connection_age),
            ssl_context_factory=(lambda *_: tls) if tls else None,
        )
        self._uvicorn = uvicorn.Server(config)
        self._connections = self._uvicorn.server_state.connections
        self._grace_ends = math.inf
        self._thread = threading.Thread(target=self._run, name="http", daemon=True)
        self._thread.start()

    def _run(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(self._serve())

    async def _serve(self) -> None:
        serving = asyncio.create_task(self._uvicorn.serve([self._socket]))
        while not serving.done():
            await asyncio.wait([serving], timeout=SWEEP_INTERVAL)
            connection.sweep(self._connections, everyone=monotonic() > self._grace_ends)
        serving.result()

    def begin_to_stop(self, grace: float) -> None:
        """Take no new calls, and give those under way `grace` seconds."""
        self._grace_ends = monotonic() + grace
        self._uvicorn.should_exit = True

    def wait_until_stopped(self) -> None:
        self._thread.join()
