import socket

import httpx
import pytest

from betabucket import Client
from betabucket_server.rpc.security import Security, Tokens
from tests.replicas import eventually
from tests.servers import LocalServer

READ, ADMIN = "r" * 20, "a" * 20


@pytest.fixture
def web():
    with httpx.Client(timeout=30, verify=False) as client:  # Loading authorities is slow.
        yield client


def test_it_needs_only_the_read_role_and_tells_no_token(tmp_path, start, web):
    security = Security(tokens=Tokens({"test": f"read:{READ} admin:{ADMIN}"}))
    with LocalServer(tmp_path, security=security) as server:
        with Client(server.address, token=ADMIN, timeout=30) as admin:
            admin.create_bandit("feed", ["a"])
        url, refused = start(server, token=READ), start(server, token="w" * 20)
        eventually(lambda: web.get(f"{url}news?bandit=feed").json()["figures"])
        for path in ("", "news", "news?bandit=feed"):
            assert READ not in web.get(url + path).text
        eventually(lambda: web.get(f"{refused}news").json()["error"])
        assert "token" in web.get(f"{refused}news").json()["error"]
        assert "w" * 20 not in web.get(f"{refused}news").text


def test_it_answers_only_reads_that_were_meant_for_it(server, start, web):
    url = start(server, host_names=["bandits.example"])
    for path in ("", "news"):
        for host, status in {"localhost:1": 200, "bandits.example": 200, "x.example": 403}.items():
            assert web.get(url + path, headers={"host": host}).status_code == status
        assert web.post(url + path).status_code == 405
    assert web.get(f"{url}news", headers={"sec-fetch-site": "cross-site"}).status_code == 403
    assert web.get(f"{url}assets/dashboard.css").status_code == 404
    assert "one of 7d, 24h, 1h" in web.get(f"{url}?bandit=feed&last=2h").text
    assert web.get(f"{url}news?bandit=%ff%00").status_code == 200


def test_it_refuses_to_listen_beyond_loopback_or_on_a_port_in_use(run):
    assert "--allow-unauthenticated" in run("dashboard", "--listen", "0.0.0.0:0", status=1).err
    with socket.create_server(("127.0.0.1", 0)) as taken:
        refusal = run("dashboard", "--listen", taken.getsockname()[1], status=1).err
    assert "choose another address" in refusal
