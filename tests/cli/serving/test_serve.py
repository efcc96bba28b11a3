"""`betabucket serve` as a real process."""

import inspect
import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import typer

import betabucket
import betabucket_cli
import betabucket_server
from betabucket import TLS, AuthError, Client, UpdateStatus
from betabucket_cli.commands import serve
from betabucket_cli.main import app
from betabucket_server.rpc.server import Server
from tests.operating import (
    PATIENCE,
    TOKENS,
    TOKENS_TEXT,
    address_of,
    certificates,
    health_of,
    process,
)
from tests.valkey_servers import ValkeyServer, require_valkey, wait_until

# File permissions bind root only once it has given up its capabilities.
UNPRIVILEGED = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"] if os.geteuid() == 0 else []


def refusal(*options, **settings):
    with process("serve", *options, **settings) as child:
        output, errors = child.communicate(timeout=5 * PATIENCE)
    assert (child.returncode, output) == (1, "")
    assert "Traceback" not in errors
    return errors


def test_it_is_set_up_by_the_environment_and_sigterm_exits_zero(tmp_path):
    files = certificates(tmp_path / "tls")
    variables = {
        "BETABUCKET_LISTEN": "127.0.0.1:0",
        "BETABUCKET_STORE": tmp_path / "data",
        "BETABUCKET_TOKENS": TOKENS_TEXT,
        "BETABUCKET_SERVER_CERT": files.server["cert"],
        "BETABUCKET_SERVER_KEY": files.server["key"],
        "BETABUCKET_METRICS": "0",
        "BETABUCKET_LOG_FORMAT": "json",
    }
    with process("serve", env=variables) as child:
        address, tls = address_of(child), TLS(ca=files.ca)
        with Client(address, tls=tls) as stranger, pytest.raises(AuthError):
            stranger.list_bandits()
        # Named twice, the server is watched for health, as a replica is.
        with Client([address, address], token=TOKENS["admin"], tls=tls) as client:
            assert client.create_bandit("feed", ["a"]).select().arm == "a"
            child.terminate()
            output, errors = child.communicate(timeout=PATIENCE)
    assert (child.returncode, output) == (0, "")
    logged = [json.loads(line) for line in errors.splitlines()][-3:]
    assert [line["message"] for line in logged] == ["serving", "draining", "stopped"]
    assert logged[0]["metrics"].startswith("127.0.0.1:")
    assert "0123456789" not in errors
    assert (tmp_path / "data").stat().st_mode & 0o777 == 0o700


def test_every_option_has_a_variable_and_is_in_the_manual():
    manual = (Path(__file__).parents[3] / "docs" / "operations.md").read_text()
    for option in typer.main.get_command(app).commands["serve"].params:
        assert option.envvar == f"BETABUCKET_{option.name.upper()}"
        assert f"`{option.opts[0]}" in manual


def test_the_commands_defaults_are_the_servers():
    ours, servers = (inspect.signature(each).parameters for each in (serve.command, Server))
    for name in ("max_calls", "connection_age", "metrics", "seed"):
        assert ours[name].default == servers[name].default


def test_a_second_server_on_the_same_port_or_folder_says_why_it_exits(server, tmp_path):
    errors = refusal("--listen", server.address, "--store", tmp_path / "second")
    assert f"cannot listen on {server.address}: Address already in use" in errors
    assert not (tmp_path / "second").exists()
    assert "another server is using" in refusal("--listen", 0, "--store", server.store)
    assert health_of(server.address) == "SERVING"


def test_an_unsafe_start_is_refused_before_anything_is_made(tmp_path):
    # No machine has this address, which is kept for documentation: it could never be bound.
    assert "--allow-unauthenticated" in refusal("--listen", "192.0.2.1:1", cwd=tmp_path)
    errors = refusal("--listen", 0, cwd=tmp_path, env={"BETABUCKET_TOKENS": ""})
    assert "BETABUCKET_TOKENS has no tokens" in errors
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("option", ["tokens-file", "server-key"])
def test_a_secret_given_in_place_of_its_path_is_not_echoed(option, tmp_path):
    errors = refusal(f"--{option}", TOKENS_TEXT, "--server-cert", "server.pem", cwd=tmp_path)
    assert f"cannot read --{option}" in errors
    assert "0123456789" not in errors


def test_an_unsafe_valkey_needs_the_flag(tmp_path):
    require_valkey()
    with ValkeyServer(tmp_path, appendonly="no") as valkey:
        options = "--listen", 0, "--store", valkey.url
        assert "--accept-unsafe-store" in refusal(*options)
        with process("serve", *options, "--accept-unsafe-store") as child:
            assert health_of(address_of(child)) == "SERVING"


def test_with_a_drain_delay_it_answers_on_after_health_has_turned(tmp_path):
    with process("serve", "--listen", 0, "--store", tmp_path, "--drain-delay", 600) as child:
        address = address_of(child)
        # Any thread may be the one to take a signal. Linux gives it to the one that is named.
        threads = {int(task.name) for task in Path(f"/proc/{child.pid}/task").glob("*")}
        os.kill(max(threads, default=child.pid), signal.SIGINT)
        wait_until(lambda: health_of(address) == "NOT_SERVING")
        with Client(address) as client:
            assert client.create_bandit("feed", ["a"]).select().arm == "a"


def test_a_first_start_says_that_it_is_compiling_and_obeys_sigterm(tmp_path):
    cold = {"NUMBA_CACHE_DIR": tmp_path / "cache"}
    with process("serve", "--listen", 0, "--store", tmp_path / "data", env=cold) as child:
        assert "compiling" in child.stderr.readline()
        child.terminate()
        output, _ = child.communicate(timeout=PATIENCE)
    assert (child.returncode, output) == (0, "")


@pytest.fixture
def read_only(tmp_path):
    """A folder that holds a copy of the packages, and is the home too."""
    root = tmp_path / "installed"
    for package in (betabucket, betabucket_cli, betabucket_server):
        copy = root / package.__name__
        shutil.copytree(package.__path__[0], copy, ignore=lambda *_: ["__pycache__"])
    paths = {root, *root.rglob("*")}
    for path in paths:
        path.chmod(0o555)
    assert subprocess.run([*UNPRIVILEGED, "touch", root / "x"], capture_output=True).returncode == 1
    yield root
    for path in paths:
        path.chmod(0o755)


def test_a_read_only_installation_compiles_with_no_cache(read_only):
    places = ["PYTHONPATH", "HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"]
    script = """
import numpy, betabucket_server.rpc.server
from betabucket_server.model.format import ids
print(ids.__file__, len(ids.claims(numpy.zeros((3, 4), "u8"))))
"""
    printed = subprocess.check_output(
        [*UNPRIVILEGED, sys.executable, "-c", script],
        env=os.environ | dict.fromkeys(places, str(read_only)),
        cwd=read_only,
        text=True,
    )
    assert printed == f"{read_only}/betabucket_server/model/format/ids.py 3\n"
    assert list(read_only.rglob("__pycache__")) == []


def test_it_serves_with_a_read_only_home(tmp_path):
    (home := tmp_path / "home").mkdir(0o555)
    variables = dict.fromkeys(["HOME", "XDG_CACHE_HOME"], home)
    options = "--listen", 0, "--store", tmp_path / "data"
    with process("serve", *options, env=variables, cwd=home, under=UNPRIVILEGED) as child:
        with Client(address_of(child), timeout=PATIENCE) as client:
            feed = client.create_bandit("feed", ["a"])
            assert feed.update(feed.select().id, 1) is UpdateStatus.APPLIED
        child.terminate()
        child.communicate(timeout=PATIENCE)
    assert child.returncode == 0
