"""The last release's client passes its own tests against today's server."""

import itertools
import threading
from xmlrpc.server import SimpleXMLRPCServer

import pytest

from tests.servers import LocalServer
from tests.upgrades.released_replica import RUN_BY_RELEASE

SUITES = [f"tests/client/test_{name}.py" for name in ("surface", "batches", "merging", "outages")]


class Control:
    """What the release's tests do to their server, which they reach by XML-RPC."""

    def __init__(self, folder):
        self._stores = (folder / str(number) for number in itertools.count())
        self._server = None

    def fresh(self):
        self.stop()
        self._server = LocalServer(next(self._stores))
        return self._server.address

    def time(self):
        return self._server.clock.time

    def set_time(self, value):
        self._server.clock.time = value

    def advance(self, seconds):
        self._server.advance(seconds)

    def start(self):
        self._server.start()

    def restart(self, after):
        self._server.restart(after)

    def stop(self):
        if self._server:
            self._server.stop()


@pytest.fixture
def control_url(tmp_path, cleanup):
    control = Control(tmp_path)
    cleanup.callback(control.stop)
    with SimpleXMLRPCServer(("127.0.0.1", 0), logRequests=False, allow_none=True) as listener:
        listener.register_instance(control)
        threading.Thread(target=listener.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{listener.server_address[1]}"
        listener.shutdown()


def test_every_method_of_the_released_client_works(release, control_url, tmp_path):
    # The folder's modules are found by name, and the release's own server fixtures are left out.
    with_plugin = f"import sys, pytest; sys.path.append({str(RUN_BY_RELEASE)!r}); "
    with_plugin += "sys.exit(pytest.main())"
    options = ["-c", "pyproject.toml", "-p", "remote_server", f"--control={control_url}"]
    options += ["--confcutdir=tests/client", f"--basetemp={tmp_path / 'theirs'}"]
    extra = tmp_path / "test_other_calls.py"
    extra.write_text((RUN_BY_RELEASE / "other_calls.py").read_text())
    done = release.run("-c", with_plugin, "-q", *options, *SUITES, extra)
    assert done.returncode == 0, done.stdout + done.stderr
