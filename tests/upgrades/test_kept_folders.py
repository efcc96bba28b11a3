"""A data folder of every format so far opens, with all that it held."""

import json
import tarfile
from pathlib import Path

import pytest

from betabucket import Client, UpdateStatus
from tests.replicas import totals
from tests.servers import START, LocalServer
from tests.upgrades.write_fixture import ARMS, WINDOW, describe

APPLIED, DUPLICATE = UpdateStatus.APPLIED, UpdateStatus.DUPLICATE


@pytest.fixture(params=[1])
def expected(request, tmp_path):
    with tarfile.open(Path(__file__).with_name(f"version-{request.param}.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    return json.loads((tmp_path / "expected.json").read_text())


@pytest.fixture
def server(expected, tmp_path):
    with LocalServer(tmp_path / "data") as running:
        yield running


def assert_holds(found, expected, path=""):
    """A later version may tell more, but nothing else."""
    if isinstance(expected, dict):
        for key, value in expected.items():
            assert_holds(found[key], value, f"{path}/{key}")
    else:
        close = pytest.approx(expected, rel=1e-12) if isinstance(expected, float) else expected
        assert found == close, path


def test_its_counts_settings_and_arms_are_as_they_were(server, expected):
    for _ in range(2):  # as it was written, then as this version saves it
        with Client(server.address, timeout=30) as client:
            assert client.list_bandits() == sorted(expected["bandits"])
            for name, was in expected["bandits"].items():
                found = describe(client.bandit(name))
                assert_holds(found, was, name)
                assert (len(found["cells"]), len(found["arms"])) == (
                    len(was["cells"]),
                    len(was["arms"]),
                )
                server.live(name).save_snapshot()
        server.restart()


def test_its_open_ids_can_be_updated_and_count_once(client, expected):
    for ids_by_bandit in expected["ids"]:
        for name, ids in ids_by_bandit.items():
            bandit = client.bandit(name)
            for reward, statuses in ((0.5, [APPLIED, DUPLICATE]), (1, [APPLIED, APPLIED])):
                for kind, status in zip(ids, [*statuses, DUPLICATE], strict=True):
                    sent = bandit.update_batch(ids[kind], reward, occurred_at=START - 86_400)
                    assert sent.counts == {status: 2}, (name, kind, reward)


def test_rewards_for_its_open_ids_reach_the_posteriors(client, expected):
    feed = client.bandit("open")
    trials, successes = totals(feed)
    feed.update_batch([id for ids in expected["ids"] for id in ids["open"]["unreported"]], 1)
    assert totals(feed) == (trials + 4, successes + 4)


def test_its_windows_close(server, client):
    feed = client.bandit("windowed")
    trials, _ = totals(feed)
    assert feed.posteriors().pending.sum() == 8
    server.advance(WINDOW * 1.05)
    assert (totals(feed)[0], feed.posteriors().pending.sum()) == (trials + 8, 0)


@pytest.mark.parametrize("key", ["recent 0", "recent 1", "kept 0", "kept 1"])
def test_its_record_keys_are_remembered(client, key):
    assert not client.bandit("open").record(["x"] * 3, ARMS, 10, 2, key=key)
