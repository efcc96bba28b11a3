"""The examples, and life under a pre-forking server."""

import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import httpx
import pytest

pytestmark = pytest.mark.one_client

EXAMPLES = Path(__file__).parents[2] / "examples"

WSGI_APP = """
import os, betabucket
client = betabucket.Client(os.environ["BETABUCKET_ADDRESS"])
{before_the_fork}

def app(environ, start_response):
    start_response("200 OK", [])
    try:
        return [client.bandit("feed").select(candidates="a").arm.encode()]
    except betabucket.UsageError as error:
        return [str(error).encode()]
"""


@contextmanager
def gunicorn(server, folder, *arguments):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        command = [
            sys.executable,
            "-m",
            "gunicorn",
            "--preload",
            "--no-control-socket",
            "--workers=1",  # A second, still starting, can miss the signal to stop.
        ]
        command += [f"--bind=fd://{listener.fileno()}", f"--chdir={folder}", *arguments]
        environment = os.environ | {"BETABUCKET_ADDRESS": server.address}
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        with (
            subprocess.Popen(command, env=environment, pass_fds=[listener.fileno()]) as process,
            httpx.Client(base_url=url, timeout=30, trust_env=False) as web,
        ):
            try:
                yield web
            finally:
                web.close()
                process.terminate()


@pytest.mark.parametrize(
    ("before_the_fork", "answer"), [("", "a"), ("client.list_bandits()", "this process was forked")]
)
def test_a_forked_worker_works_or_says_why_not(server, feed, tmp_path, before_the_fork, answer):
    (tmp_path / "site_app.py").write_text(WSGI_APP.format(before_the_fork=before_the_fork))
    with gunicorn(server, tmp_path, "site_app:app") as web:
        assert web.get("/").text.startswith(answer)


def test_the_fastapi_example_learns_from_a_click(server, client):
    server.clock.time = max(server.clock.time, time.time())
    with gunicorn(server, EXAMPLES, "--worker-class=asgi", "fastapi_app:app") as web:
        shown = web.get("/headline", params={"segment": "new"}).json()
        assert web.post(f"/clicks/{shown['id']}").status_code == 202
    server.advance(3600)
    cells = client.bandit("headlines").posteriors()
    assert [(cell.arm, cell.trials, cell.successes) for cell in cells] == [
        (shown["headline"], 1, 1)
    ]
