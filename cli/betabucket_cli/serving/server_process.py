"""`betabucket serve` as a child process, for the demo, the examples, benchmarks and tests."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from betabucket_cli.console import CommandError


class ServerProcess(AbstractContextManager["ServerProcess"]):
    """Starts on a free port of loopback, and comes back on the same one.

    With `--http` among the options, `url` is where it answers HTTP.
    """

    def __init__(self, store: Path | str, *options: str) -> None:
        self.address = "127.0.0.1:0"
        self._options = ["--store", str(store), *options]
        self.start()

    def start(self) -> None:
        serve = [sys.executable, "-m", "betabucket_cli", "serve", "--listen", self.address]
        # The tokens, certificates and metrics port in the environment are another server's.
        variables = {k: v for k, v in os.environ.items() if not k.startswith("BETABUCKET_")}
        variables["BETABUCKET_LOG_LEVEL"] = "warning"
        self.process = subprocess.Popen(
            [*serve, *self._options], stdout=subprocess.PIPE, text=True, env=variables
        )
        assert self.process.stdout is not None
        with self.process.stdout as output:
            try:
                announcement = output.readline()
            except BaseException:  # Ctrl-C: nobody else will know of this process
                self.kill()
                raise
        if not announcement:
            raise CommandError(f"the server exited with status {self.process.wait()}")
        places = announcement.strip().removeprefix("listening on ")
        self.address, _, self.url = places.partition(" and ")

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def stop(self) -> int:
        """Drain it, and return its exit status."""
        self.process.terminate()
        return self.process.wait()

    def __exit__(self, *_: object) -> None:
        self.stop()


@contextmanager
def temporary_server(*options: str) -> Iterator[ServerProcess]:
    """A server whose data goes when it does."""
    with (
        TemporaryDirectory(prefix="betabucket-") as folder,
        ServerProcess(folder, *options) as server,
    ):
        yield server
