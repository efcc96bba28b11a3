"""A folder, a Valkey and a backup of every released format open, with all that they held."""

import io
import json
import tarfile
from contextlib import closing

import msgspec
import pytest

from betabucket import UpdateStatus
from betabucket_server.journal.stores import open_store
from betabucket_server.service.backups import backup
from betabucket_server.service.backups.backup_file import BackupFile
from tests.replicas import totals
from tests.servers import START, LocalServer
from tests.upgrades.write_fixture import ARMS, WINDOW, WRITERS, archive_of, back_up, describe

RELEASED_VERSIONS = [1]
APPLIED, DUPLICATE = UpdateStatus.APPLIED, UpdateStatus.DUPLICATE


@pytest.fixture(params=WRITERS)
def kind(request):
    return request.param


@pytest.fixture(params=RELEASED_VERSIONS)
def expected(request, kind, tmp_path):
    with tarfile.open(archive_of(request.param, kind)) as archive:
        archive.extractall(tmp_path, filter="data")
    return json.loads((tmp_path / "expected.json").read_text())


@pytest.fixture
def store(request, kind, expected, tmp_path):
    """The location of a store that holds the fixture."""
    if kind == "valkey":
        url = request.getfixturevalue("valkey_url")
        commands = request.getfixturevalue("valkey_server").client.pipeline()
        for command in msgspec.msgpack.decode((tmp_path / "commands.msgpack").read_bytes()):
            commands.execute_command(*command)
        commands.execute()
        return url
    if kind == "backup":
        restore((tmp_path / "backup").read_bytes(), tmp_path / "data")
    return tmp_path / "data"


@pytest.fixture(params=["as written", "saved again"])
def server(request, kind, store, expected):
    with LocalServer(store) as running:
        if request.param == "saved again":
            save_again(running, kind, expected["bandits"])
        yield running


def restore(data, location):
    file = BackupFile(io.BytesIO(data), "the backup")
    with closing(open_store(str(location))) as store:
        backup.restore(file, backup.check(file, ()), store, replace=True)


def save_again(server, kind, names):
    if kind == "backup":
        data = back_up(server.address)
        server.stop()
        restore(data, server.store)
    else:
        for name in names:
            server.live(name).save_snapshot()
        server.stop()
        with closing(open_store(server.store)) as store:
            for journal in map(store.open, names):
                assert journal.snapshot_sequence() == journal.last_sequence()
    server.start()


def assert_holds(found, expected, path=""):
    """A later version may tell more, but nothing else."""
    if isinstance(expected, dict):
        for key, value in expected.items():
            assert_holds(found[key], value, f"{path}/{key}")
    else:
        close = pytest.approx(expected, rel=1e-12) if isinstance(expected, float) else expected
        assert found == close, path


def test_its_counts_settings_and_arms_are_as_they_were(client, expected):
    assert client.list_bandits() == sorted(expected["bandits"])
    for name, was in expected["bandits"].items():
        found = describe(client.bandit(name))
        assert_holds(found, was, name)
        assert (len(found["cells"]), len(found["arms"])) == (len(was["cells"]), len(was["arms"]))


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


def test_its_record_keys_are_remembered(client):
    feed = client.bandit("open")
    for key in ("recent 0", "recent 1", "kept 0", "kept 1"):
        assert not feed.record(["x"] * 3, ARMS, 10, 2, key=key), key
    assert feed.record(["x"] * 3, ARMS, 10, 2, key="another")
