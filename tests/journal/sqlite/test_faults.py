"""Crashes, damage and a full disk give recovery or a refusal, never a shorter history."""

import os
import random
import re
import resource
import shutil
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, contextmanager

import pytest

from betabucket_server.journal.contract import Corrupt, StoreUnavailable
from betabucket_server.journal.manifest import STEP_BYTES
from betabucket_server.journal.sqlite.store import SqliteStore
from tests.journal.journals import bytes_on_disk, contents, payloads, start, write

ROUNDS = 150
REWARDS = [b"reward %d" % n for n in range(41)]
WRITTEN = {"feed": ({"state": b"saved" * 2000}, REWARDS), "idle": ({"state": b"idle"}, [])}


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    """The same history in two folders: as kill -9 leaves it, and after a clean stop."""
    root = tmp_path_factory.mktemp("originals")
    with closing(SqliteStore(root / "stopped")) as store:
        start(store, "idle", state=b"idle")
        journal, first = start(store)
        end = write(journal, first, b"early")
        journal.save(end, WRITTEN["feed"][0], since=0)
        for reward in REWARDS:
            end = write(journal, end, reward)
        shutil.copytree(root / "stopped", root / "killed")
    return root


@pytest.fixture
def killed(originals, tmp_path):
    return shutil.copytree(originals / "killed", tmp_path / "killed")


@pytest.fixture
def stopped(originals, tmp_path):
    return shutil.copytree(originals / "stopped", tmp_path / "stopped")


def restart(folder):
    with closing(SqliteStore(folder)) as store:
        return contents(store)


def assert_refused_every_time(folder):
    for _ in range(2):
        with pytest.raises(Corrupt):
            restart(folder)


def test_all_that_followed_a_snapshot_survives_a_kill(killed):
    assert restart(killed) == restart(killed) == WRITTEN


@pytest.mark.parametrize("share", [0, 0.01, 0.5, None])
@pytest.mark.parametrize(
    ("state", "name"),
    [("stopped", "journal.db"), ("killed", "journal.db"), ("killed", "journal.db-wal")],
)
def test_a_truncated_or_removed_file_is_refused(request, state, name, share):
    file = request.getfixturevalue(state) / name
    if share is None:
        file.unlink()
    else:
        os.truncate(file, int(file.stat().st_size * share))
    assert_refused_every_time(file.parent)


def test_a_log_that_lacks_only_its_last_byte_is_refused(killed):
    log = killed / "journal.db-wal"
    os.truncate(log, log.stat().st_size - 1)
    assert_refused_every_time(killed)


def test_a_folder_whose_files_were_all_emptied_is_refused(killed):
    for file in killed.iterdir():
        os.truncate(file, 0)
    assert_refused_every_time(killed)


@pytest.mark.parametrize("name", ["journal.db", "journal.db-wal"])
def test_a_refusal_spoils_nothing(killed, name):
    file = killed / name
    whole = file.read_bytes()
    file.write_bytes(whole[: len(whole) // 2])
    assert_refused_every_time(killed)
    file.write_bytes(whole)
    assert restart(killed) == WRITTEN


def test_an_operator_can_choose_to_go_on_with_what_is_left(killed, caplog):
    (killed / "journal.db-wal").unlink()
    with pytest.raises(Corrupt, match=r"delete .*acknowledged to go on"):
        restart(killed)
    (killed / "acknowledged").unlink()
    assert restart(killed)["feed"] == (WRITTEN["feed"][0], [])
    assert "taking the database as it stands" in caplog.text


def test_a_count_of_commits_left_behind_by_a_power_cut_is_no_fault(stopped):
    earlier = (stopped / "acknowledged").read_bytes()
    with closing(SqliteStore(stopped)) as store:
        start(store, "later")
    (stopped / "acknowledged").write_bytes(earlier)
    assert restart(stopped) == {**WRITTEN, "later": ({}, [])}


@pytest.mark.parametrize(
    "damage",
    [
        "DELETE FROM entries WHERE sequence = 20",
        "DELETE FROM entries WHERE sequence = 42",
        "UPDATE entries SET data = x'00' WHERE sequence = 20",
        "UPDATE entries SET (mark, data) = (SELECT mark, data FROM entries WHERE sequence = 5)",
        "UPDATE pieces SET data = x'00'",
        "DELETE FROM pieces",
        "DELETE FROM journals WHERE name = 'idle'",
        "UPDATE journals SET name = 'idol' WHERE name = 'idle'",
        "UPDATE journals SET head = head - 1 WHERE name = 'feed'",
        "UPDATE journals SET head = 0 WHERE name = 'feed'",
        "DELETE FROM snapshots WHERE sequence = 0",
    ],
)
def test_a_wrong_or_missing_row_is_refused(stopped, damage):
    with closing(sqlite3.connect(stopped / "journal.db", isolation_level=None)) as sql:
        sql.execute(damage)
    assert_refused_every_time(stopped)


@pytest.mark.parametrize(
    ("state", "name"),
    [("stopped", "journal.db"), ("killed", "journal.db-wal"), ("killed", "acknowledged")],
)
def test_fuzzed_bytes_never_give_a_wrong_history(originals, tmp_path, state, name):
    rng, refusals = random.Random(1), 0
    whole = (originals / state / name).read_bytes()
    # Most of a database is zeros that nothing reads.
    targets = [at for at, byte in enumerate(whole) if byte]
    for _ in range(ROUNDS):
        folder = shutil.copytree(originals / state, tmp_path / "fuzzed")
        fuzzed = bytearray(whole)
        fuzzed[rng.choice(targets)] ^= rng.randrange(1, 256)
        (folder / name).write_bytes(fuzzed)
        try:
            assert restart(folder) == WRITTEN
        except Corrupt:
            refusals += 1
        shutil.rmtree(folder)
    assert refusals > ROUNDS / 2


@contextmanager
def full_disk(room):
    """No file of this process may pass `room` bytes."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def test_a_full_disk_refuses_appends_serves_reads_and_recovers(opened, tmp_path):
    store = opened(tmp_path)
    journal, first = start(store)
    end, large = write(journal, first, b"before"), bytes(300_000)
    with full_disk(100_000):
        with pytest.raises(StoreUnavailable):
            journal.append(end, [b"small", large])
        assert payloads(journal.read(first)) == [b"before"]
    assert payloads(journal.append(end, [b"small", large])) == [b"small", large]
    store.close()
    assert restart(tmp_path) == {"feed": ({}, [b"before", b"small", large])}


def test_a_snapshot_that_fills_the_disk_is_erased_and_the_old_one_stands(opened, tmp_path):
    store = opened(tmp_path)
    journal, first = start(store, state=b"old")
    end = write(journal, first, b"change")
    with full_disk(3 * STEP_BYTES), pytest.raises(StoreUnavailable):
        journal.save(end, {"state": b"half" * STEP_BYTES}, since=0)
    store.changes(0)
    assert b"half" not in bytes_on_disk(tmp_path)
    assert contents(store) == {"feed": ({"state": b"old"}, [b"change"])}


WRITER = """
import sys
from betabucket_server.journal.stores import open_store
store = open_store(sys.argv[1])
journal = store.open("feed")
end = journal.load().position
for _ in range(1000):
    end = journal.append(end, [b"x"])[-1].position
    print(end.sequence, flush=True)
    journal.save(end, {"state": b"<%07d>" % end.sequence * 300_000}, since=0)
"""


def test_kills_in_mid_snapshot_lose_nothing_and_leave_no_orphans(tmp_path):
    rng = random.Random(2)
    with closing(SqliteStore(tmp_path)) as store:
        start(store, state=b"<0000000>")
    for _ in range(6):
        command = [sys.executable, "-c", WRITER, tmp_path]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as writer:
            acknowledged = int(writer.stdout.readline())
            time.sleep(rng.uniform(0, 0.05))
            writer.kill()
            acknowledged = max([acknowledged, *map(int, writer.stdout)])
        parts, entries = restart(tmp_path)["feed"]
        saved = parts["state"][:9]
        assert int(saved[1:-1]) + len(entries) in (acknowledged, acknowledged + 1)
        assert set(re.findall(rb"<\d{7}>", bytes_on_disk(tmp_path))) == {saved}
