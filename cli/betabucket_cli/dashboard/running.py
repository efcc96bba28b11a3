"""A dashboard's server and threads."""

import threading
from collections.abc import Callable, Collection, Iterator
from contextlib import closing, contextmanager

import uvicorn

from betabucket_cli.connection import Connection
from betabucket_cli.dashboard.site import Site
from betabucket_cli.dashboard.watcher import Watcher
from betabucket_server.rpc.addresses import Address

_NAP = 0.1  # seconds, when there is nothing to do


@contextmanager
def dashboard(
    connection: Connection, address: Address, host_names: Collection[str] = ()
) -> Iterator[str]:
    """Serve for the length of the block, and give the URL. No server need be running yet."""
    stopping = threading.Event()

    def repeat(work: Callable[[], bool]) -> None:
        while not stopping.is_set():
            if not work():
                stopping.wait(_NAP)

    with address.bind() as listener, closing(Watcher(connection)) as watcher:
        bound = address._replace(port=listener.getsockname()[1])
        config = uvicorn.Config(
            Site(watcher, host_names),
            lifespan="off",
            ws="none",
            log_config=None,
            access_log=False,
            timeout_graceful_shutdown=1,
        )
        server = uvicorn.Server(config)
        serving = threading.Thread(target=server.run, args=([listener],), name="dashboard")
        serving.start()
        try:
            for work in (watcher.check_health, watcher.read_next):
                threading.Thread(target=repeat, args=(work,), daemon=True).start()
            yield f"http://{bound}/"
        finally:
            stopping.set()
            server.should_exit = True
            serving.join()
