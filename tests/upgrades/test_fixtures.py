"""A folder, a Valkey and a backup of every released format open, with all that they held."""

import io
import json
import tarfile
from contextlib import closing
from dataclasses import asdict
from operator import itemgetter

import msgspec
import pytest

from betabucket import UpdateStatus
from betabucket_server.journal.stores import open_store
from betabucket_server.service.backups import backup
from betabucket_server.service.backups.backup_file import BackupFile
from tests.replicas import totals
from tests.servers import START, LocalServer
from tests.service.calls import call
from tests.upgrades import traffic_2
from tests.upgrades.traffic_1 import ARMS, WINDOW
from tests.upgrades.write_fixture import WRITERS, archive_of, back_up, describe

RELEASED_VERSIONS = [1, 2]
APPLIED, DUPLICATE, UNKNOWN = UpdateStatus.APPLIED, UpdateStatus.DUPLICATE, UpdateStatus.UNKNOWN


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


def test_it_holds_all_that_it_held(server, client, expected):
    """In one test, since each opening is slow. What only reads comes first."""
    check_counts_settings_and_arms(client, expected["bandits"])
    newer = {client.bandit(name): was for name, was in expected.get("version 2", {}).items()}
    for bandit, was in newer.items():
        check_values_beliefs_and_decisions(bandit, was)
        check_units(bandit, was)
    check_windows_close(server, client.bandit("windowed"))
    check_open_ids_count_once(client, expected["ids"])
    check_record_keys(client.bandit("open"))
    server.advance(traffic_2.DAY)  # Every window closes.
    for bandit, was in newer.items():
        check_newer_ids_count_once(server, bandit, was)
        check_records_can_be_undone_once(bandit)


def check_counts_settings_and_arms(client, bandits):
    assert client.list_bandits() == sorted(bandits)
    for name, was in bandits.items():
        found = describe(client.bandit(name))
        assert_holds(found, was, name)
        assert (len(found["cells"]), len(found["arms"])) == (len(was["cells"]), len(was["arms"]))


def check_windows_close(server, feed):
    trials, _ = totals(feed)
    assert feed.posteriors().pending.sum() == 8
    server.advance(WINDOW * 1.05)
    assert (totals(feed)[0], feed.posteriors().pending.sum()) == (trials + 8, 0)


def check_open_ids_count_once(client, ids_by_half):
    trials, successes = totals(client.bandit("open"))
    for ids_by_bandit in ids_by_half:
        for name, ids in ids_by_bandit.items():
            bandit = client.bandit(name)
            for reward, statuses in ((0.5, [APPLIED, DUPLICATE]), (1, [APPLIED, APPLIED])):
                for kind, status in zip(ids, [*statuses, DUPLICATE], strict=True):
                    sent = bandit.update_batch(ids[kind], reward, occurred_at=START - 86_400)
                    assert sent.counts == {status: 2}, (name, kind, reward)
    # Four had no reward, and four had half of one.
    assert totals(client.bandit("open")) == (trials + 4, successes + 4 + 2)


def check_record_keys(feed):
    for key in ("recent 0", "recent 1", "kept 0", "kept 1"):
        assert not feed.record(["x"] * 3, ARMS, 10, 2, key=key), key
    assert feed.record(["x"] * 3, ARMS, 10, 2, key="another")


def check_values_beliefs_and_decisions(bandit, was):
    assert_holds(traffic_2.values_of(bandit), was["values"], bandit.name)
    assert traffic_2.beliefs_of(bandit) == pytest.approx(was["beliefs"], abs=0.1)
    for id, explained in was["open ids"].items():
        assert_holds(asdict(bandit.explain(id)), explained, f"{bandit.name}/{id}")


def check_units(bandit, was):
    if bandit.info().settings.sticky_for:
        contexts = [traffic_2.context_of(bandit, "naïve")] * len(was["units"])
        returned = bandit.select_batch(contexts, units=list(was["units"]))
        assert list(returned.ids) == list(was["units"].values())


def check_newer_ids_count_once(server, bandit, was):
    def earned():
        return totals(bandit)[1], bandit.posteriors().values.sum()

    ids, decisions = list(was["open ids"]), was["open ids"].values()
    # Within each one's window, and later than any total that it has.
    times = [each["decided_at"] + 1 for each in decisions]
    call(server, "ReportServed", bandit=bandit.name, ids=ids)  # for those that were in stock
    successes, value = earned()
    for status in (APPLIED, DUPLICATE):
        sent = bandit.update_batch(ids, 1, values=50, occurred_at=times)
        assert sent.counts == {status: len(ids)}, bandit.name
    for each in filter(itemgetter("arm"), decisions):
        successes += 1 - (each["reward"] or 0)
        value += 50 - (each["value"] or 0)
    assert earned() == pytest.approx((successes, value)), bandit.name
    assert bandit.update_batch(was["void ids"], 1).counts == {UNKNOWN: len(was["void ids"])}


def check_records_can_be_undone_once(bandit):
    trials, _ = totals(bandit)
    for number in range(3):
        contexts = [traffic_2.context_of(bandit, f"common {number}")] * 3
        for kind, is_new in (("kept", True), ("undone", False)):
            key = f"{kind} {number}"
            assert bandit.record(contexts, ARMS, 1, 0, key=key, keep_key=True, undo=True) == is_new
    assert totals(bandit)[0] == trials - 9
