"""`betabucket load` as an operator runs it."""

import json
import time
from contextlib import contextmanager

import pytest

from betabucket import TLS, Client
from betabucket_cli.serving.server_process import ServerProcess, temporary_server
from tests.cli.jobs import finish, job, press_ctrl_c, wait_until
from tests.operating import TOKENS, TOKENS_TEXT, certificates
from tests.servers import LocalServer
from tests.valkey_servers import freeze

SMALL = ["--arms", 5, "--buckets", 3]


@contextmanager
def under_way(address, client, *options):
    """A run whose updates have begun to count. The test ends it, so that it cannot end too soon."""
    with job("load", "--address", address, "--duration", 300, "--json", *SMALL, *options) as load:
        (name,) = wait_until(client.list_bandits)
        bandit = client.bandit(name)
        wait_for_more_trials(bandit)
        yield load, bandit


def wait_for_more_trials(bandit):
    before = bandit.posteriors("0").trials.sum()
    wait_until(lambda: bandit.posteriors("0").trials.sum() > before)


def stop(load):
    press_ctrl_c(load)
    printed, complaints = finish(load)
    assert "Traceback" not in complaints
    return json.loads(printed)


def test_a_closed_loop_reports_passes_its_audit_and_removes_only_its_own_bandit(server, client):
    client.create_bandit("feed", ["a"])
    with job("load", "--address", server.address, "--duration", 1, *SMALL) as load:
        printed, _ = finish(load)
    assert load.returncode == 0
    assert "p99.9 ms" in printed
    assert "Audit passed" in printed
    assert client.list_bandits() == ["feed"]


@pytest.mark.parametrize("rows", [1, 50])
def test_a_bandit_with_features_is_loaded_and_audited(server, client, rows):
    options = ["--features", 6, "--numbers", 2, "--values", 4, "--arms", 5, "--batch-size", rows]
    with job("load", "--address", server.address, "--duration", 300, "--json", *options) as load:
        (name,) = wait_until(client.list_bandits)
        bandit = client.bandit(name)
        wait_until(lambda: bandit.posteriors().trials.sum() > 0)
        figures = stop(load)
    assert (len(bandit.buckets.names), len(bandit.buckets.numbers)) == (6, 2)
    assert (figures["audit"]["verdict"], figures["update"]["errors"]) == ("passed", {})
    assert figures["audit"]["counted"]["trials"] == figures["select"]["rows"]


def test_an_open_loop_shares_its_rate_among_processes(server):
    options = ["--rate", 25, "--duration", 1, "--processes", 2, "--batch-size", 1, "--json"]
    with job("load", "--address", server.address, "--click-rate", 1, *options) as load:
        figures = json.loads(finish(load)[0])
    selects = figures["select"]["calls"]
    assert selects + figures["select"]["errors"].get("NOT_SENT", 0) == 25
    assert figures["select"]["calls_per_second"] <= 25
    assert figures["audit"]["counted"] == {"trials": selects, "successes": selects}


def test_a_stall_is_charged_to_every_round_that_fell_due_in_it(server, client):
    options = ["--rate", 400, "--concurrency", 1, "--batch-size", 1]
    with under_way(server.address, client, *options) as (load, bandit):
        with server.live(bandit.name).state:
            time.sleep(1)
        figures = stop(load)
    # One call met the stall. Timed from their sending, the hundreds behind it would look quick.
    assert figures["select"]["latency_ms"]["p99"] > 500
    assert (load.returncode, figures["audit"]["verdict"]) == (130, "passed")
    assert client.list_bandits() == []


def test_lost_counts_fail_the_audit(server, client):
    with under_way(server.address, client, "--concurrency", 1) as (load, bandit):
        wait_for_more_trials(bandit)  # so that the first update's acknowledgement has arrived
        bandit.forget_segments(["0"])
        audit = stop(load)["audit"]
    assert (load.returncode, audit["verdict"]) == (1, "failed")
    assert audit["counted"]["trials"] < audit["acknowledged"]["trials"]
    assert all(difference.startswith("segment 0,") for difference in audit["differences"])
    assert client.list_bandits() == []


def test_the_audit_is_exact_through_a_kill_and_a_restart():
    with (
        temporary_server() as server,
        Client(server.address, timeout=60) as client,
        under_way(server.address, client, "--concurrency", 8) as (load, bandit),
    ):
        server.kill()
        server.start()
        wait_for_more_trials(bandit)
        figures = stop(load)
        assert client.list_bandits() == []
    assert figures["select"]["errors"]["UNAVAILABLE"] > 0
    assert figures["audit"]["verdict"] == "passed"
    assert figures["audit"]["counted"] == figures["audit"]["acknowledged"]


def test_the_audit_is_exact_over_secured_replicas_when_one_freezes(valkey_url, tmp_path, cleanup):
    files, tokens = certificates(tmp_path / "tls"), tmp_path / "tokens"
    tokens.write_text(TOKENS_TEXT)
    tokens.chmod(0o600)
    serving = ["--tokens-file", tokens, "--client-ca", files.ca]
    serving += ["--server-cert", files.server["cert"], "--server-key", files.server["key"]]
    frozen, healthy = (
        cleanup.enter_context(ServerProcess(valkey_url, *map(str, serving))) for _ in range(2)
    )
    cleanup.callback(frozen.kill)
    calling = ["--token", TOKENS["admin"], "--tls-ca", files.ca, "--timeout", 4, "--patience", 8]
    calling += ["--tls-cert", files.client["cert"], "--tls-key", files.client["key"]]
    tls = TLS(ca=files.ca, **files.client)
    with (
        Client(healthy.address, timeout=60, token=TOKENS["admin"], tls=tls) as client,
        under_way(f"{frozen.address},{healthy.address}", client, *calling) as (load, bandit),
    ):
        freeze(frozen.process)
        figures = stop(load)
        assert bandit.name not in client.list_bandits()
    assert figures["audit"]["verdict"] == "passed"


def test_a_batch_that_the_server_would_refuse_is_an_error_at_once(server, client):
    with job("load", "--address", server.address, "--batch-size", 65_536, "--arms", 2000) as load:
        _, complaints = finish(load)
    assert load.returncode == 1
    assert "over the limit" in complaints
    assert "Traceback" not in complaints
    assert client.list_bandits() == []


def test_one_row_calls_over_http_are_audited(tmp_path):
    with LocalServer(tmp_path, http="0") as server, Client(server.address, timeout=60) as client:
        options = ["--http", server.url, "--batch-size", 1, "--concurrency", 8]
        with under_way(server.address, client, *options) as (load, _):
            assert len(server.running.http._connections) > 1
            figures = stop(load)
    assert (figures["audit"]["verdict"], figures["update"]["errors"]) == ("passed", {})
    assert figures["audit"]["counted"]["trials"] == figures["select"]["rows"]
