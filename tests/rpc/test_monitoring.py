import json
import logging
import re
import shlex
import shutil
import subprocess
from contextlib import suppress
from http.client import HTTPConnection
from pathlib import Path

import pytest
from prometheus_client.parser import text_string_to_metric_families

from betabucket import BetabucketError, Client
from betabucket_server.rpc import metrics as server_metrics
from betabucket_server.rpc.logs import Formatter
from tests.operating import PATIENCE, TOKENS, with_tokens
from tests.servers import LocalServer
from tests.valkey_servers import ValkeyServer, require_valkey, wait_until

ROOT = Path(__file__).parents[2]


def scrape(server):
    """Return each sample by its name and its labels' values, in the order of their names."""
    connection = HTTPConnection(str(server.running.metrics_address), timeout=PATIENCE)
    connection.request("GET", "/metrics")
    text = connection.getresponse().read().decode()
    connection.close()
    return {
        (name.removeprefix("betabucket_"), *(labels[key] for key in sorted(labels))): value
        for family in text_string_to_metric_families(text)
        for name, labels, value, *_ in family.samples
    }


@pytest.fixture
def server(tmp_path):
    with LocalServer(tmp_path, metrics="0", security=with_tokens()) as running:
        yield running


@pytest.fixture
def client(server):
    with Client(server.address, token=TOKENS["admin"], timeout=PATIENCE) as connected:
        yield connected


def test_metrics_count_what_happened(server, client):
    feed = client.create_bandit("feed", ["a", "b"], attribution_window=60)
    ids = feed.select_batch(["x"] * 7).ids
    feed.select_top_batch(["x"] * 2, 2)
    feed.update_batch([ids[0], ids[0], ids[1], "made-up"], [1, 1, 1, 1])
    capped = client.create_bandit("capped", ["a"], max_arm_share=0.5)
    over_cap = sum(decision.over_cap for decision in capped.select_batch(["x"] * 100))
    with Client(server.address) as stranger:
        for refused in (stranger, client):
            with suppress(BetabucketError):
                refused.bandit("missing")

    samples = scrape(server)
    assert samples["calls_total", "OK", "SelectBatch"] == 3
    assert samples["call_seconds_count", "SelectBatch"] == 3
    assert samples["calls_total", "UNAUTHENTICATED", "GetBandit"] == 1
    assert samples["calls_total", "NOT_FOUND", "GetBandit"] == 1
    assert samples["calls_total", "INTERNAL", "Update"] == 0  # so that the first is an increase
    assert samples["decisions_total", "feed"] == samples["pending_decisions", "feed"] == 11
    statuses = ("APPLIED", "DUPLICATE", "LATE", "UNKNOWN")
    assert [samples["updates_total", "feed", status] for status in statuses] == [2, 1, 0, 1]
    assert samples["cap_overflow_total", "capped"] == over_cap > 0
    assert samples["active_arms", "feed"] == samples["bandits",] == 2
    assert samples["ready",] == samples["store_up",] == 1
    assert samples["state_bytes", "feed"] > 0 < samples["journal_bytes", "feed"]
    server.advance(70)
    assert scrape(server)["pending_decisions", "feed"] == 0


def test_the_number_of_series_is_bounded(server, client, monkeypatch):
    monkeypatch.setattr(server_metrics, "LABELLED_BANDITS", 2)
    counts = []
    for name in "edcba":
        client.create_bandit(name, [name]).select(name)
        server.advance(1)
        counts.append(len(samples := scrape(server)))
    assert counts[2] == counts[3] == counts[4]
    decisions = {key[1]: value for key, value in samples.items() if key[0] == "decisions_total"}
    assert decisions == {"e": 1, "d": 1, "(other)": 3}


def test_the_alerts_and_the_manual_name_the_metrics_that_exist(server, client):
    client.create_bandit("feed")
    exported = {key[0].removesuffix("_bucket") for key in scrape(server)}
    exported = {name for name in exported if not re.match("process_|call_seconds_", name)}

    def named_in(path):
        return set(re.findall(r"\bbetabucket_(\w+?)(?:_bucket)?\b", (ROOT / path).read_text()))

    assert set() < named_in("deploy/alerts.yml") <= exported
    assert named_in("docs/operations.md") == exported


@pytest.mark.skipif(not shutil.which("promtool"), reason="promtool is not on PATH")
def test_each_alert_fires_and_stays_quiet_when_it_should():
    cases = ROOT / "deploy/alerts.test.yml"
    result = subprocess.run(["promtool", "test", "rules", cases], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


def test_every_alert_has_a_case_of_firing_and_one_of_staying_quiet():
    alerts = set(re.findall(r"alert: (\w+)", (ROOT / "deploy/alerts.yml").read_text()))
    cases = (ROOT / "deploy/alerts.test.yml").read_text()
    assert set(re.findall(r"alertname: (\w+)\n +exp_alerts:\n", cases)) == alerts
    assert set(re.findall(r"alertname: (\w+), exp_alerts: \[\]", cases)) == alerts


def test_journal_lag_grows_while_the_store_is_down(tmp_path):
    require_valkey()
    with ValkeyServer(tmp_path) as valkey, LocalServer(valkey.url, metrics="0") as server:
        valkey.kill()
        wait_until(lambda: scrape(server)["store_up",] == 0)
        wait_until(lambda: scrape(server)["journal_lag_seconds",] > 0.5)
        valkey.start()
        wait_until(lambda: scrape(server)["journal_lag_seconds",] < 0.5)


def test_metrics_are_off_unless_asked_for_and_then_on_loopback(server, tmp_path):
    assert server.running.metrics_address.host.is_loopback
    with LocalServer(tmp_path / "second") as second:
        assert second.running.metrics_address is None


def test_no_text_can_forge_a_log_line_or_field():
    text = 'x" level=error\n\x1b[2J\u2028'
    record = logging.makeLogRecord({"msg": "%s", "args": (text,), "levelname": "INFO", "n": 3})
    as_json, logfmt = Formatter(as_json=True).format(record), Formatter(False).format(record)
    assert as_json.isprintable()
    assert logfmt.isprintable()
    assert json.loads(as_json).items() >= {"level": "info", "message": text, "n": 3}.items()
    keys = [field.partition("=")[0] for field in shlex.split(logfmt)]
    assert keys == ["time", "level", "message", "n"]
