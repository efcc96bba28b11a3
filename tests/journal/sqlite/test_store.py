"""The SQLite store in good health: its folder, its fsyncs, and what it leaves on the disk."""

import random
import re
import shutil
import sqlite3
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from betabucket_server.journal.contract import (
    FORMAT_VERSION,
    Diverged,
    Position,
    StoreError,
    TooNew,
)
from betabucket_server.journal.manifest import STEP_BYTES
from betabucket_server.journal.sqlite.disk import DiskThread
from tests.journal.journals import bytes_on_disk, contents, payloads, start, write
from tests.valkey_servers import wait_until


def test_the_time_is_the_given_clocks(opened, tmp_path):
    assert opened(tmp_path, clock=lambda: 12.5).now() == 12.5


def test_no_cursor_leaves_the_thread_that_has_the_connection(opened, tmp_path, monkeypatch):
    """One that is freed elsewhere resets its statement under the next write, which then fails."""
    results, run = [], DiskThread.run

    def recording(disk, work):
        results.append(run(disk, work))
        return results[-1]

    monkeypatch.setattr(DiskThread, "run", recording)
    store = opened(tmp_path)
    store.create("feed", 0, {"state": b"first"}, version=2)
    store.replace("feed", 0, {"state": b"second"})
    assert store.delete("feed")
    assert sqlite3.Cursor not in map(type, results)


def test_a_second_server_is_refused_until_the_first_closes(opened, tmp_path):
    first = opened(tmp_path)
    with pytest.raises(StoreError, match="another server is using"):
        opened(tmp_path)
    start(first)
    first.close()
    assert opened(tmp_path).names() == ["feed"]


def test_the_folder_and_its_files_are_private(opened, tmp_path):
    tmp_path.chmod(0o755)
    start(opened(tmp_path))
    assert tmp_path.stat().st_mode & 0o777 == 0o700
    assert {file.stat().st_mode & 0o777 for file in tmp_path.iterdir()} == {0o600}


def test_a_file_in_the_folders_place_is_refused(opened, tmp_path):
    (tmp_path / "data").touch()
    with pytest.raises(StoreError, match="File exists"):
        opened(tmp_path / "data")


def test_a_later_format_is_refused(opened, tmp_path):
    opened(tmp_path).close()
    with closing(sqlite3.connect(tmp_path / "journal.db")) as sql:
        sql.execute(f"PRAGMA user_version = {FORMAT_VERSION + 1}")
    with pytest.raises(TooNew, match=f"format version {FORMAT_VERSION + 1}.*upgrade"):
        opened(tmp_path)


def stored_version(folder):
    with closing(sqlite3.connect(folder / "journal.db")) as sql:
        return sql.execute("PRAGMA user_version").fetchone()[0]


@pytest.mark.parametrize(
    ("use", "version"),
    [
        (lambda store: store.open("feed").require_version(1), 1),
        (lambda store: store.create("feed", 0, {}, version=2), 1),  # The name is taken.
        (lambda store: store.open("feed").require_version(2), 2),
        (lambda store: store.create("new", 0, {}, version=2), 2),
        (lambda store: store.replace("feed", 0, {}, version=2), 2),
    ],
)
def test_the_folders_version_rises_only_when_it_must(opened, tmp_path, use, version):
    store = opened(tmp_path)
    write(*start(store), b"entry")
    use(store)
    store.close()
    store = opened(tmp_path)
    start(store, "plain")
    store.close()
    assert stored_version(tmp_path) == version


def test_a_folder_store_does_not_import_valkey(tmp_path):
    script = """
import sys
from betabucket_server.journal.stores import open_store
open_store(sys.argv[1]).close()
print("valkey" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", script, tmp_path]) == b"False\n"


@pytest.mark.skipif(not shutil.which("strace"), reason="strace is not on PATH")
def test_each_append_is_synced_once_before_it_returns(tmp_path):
    script = """
import os, sys
from betabucket_server.journal.stores import open_store
journal = open_store(sys.argv[1]).create("feed", 0, {})
end = journal.load().position
for _ in range(6):
    end = journal.append(end, [b"reward"])[-1].position
    os.write(1, b"returned")
"""
    strace = ["strace", "-f", "-y", "-e", "trace=write,pwrite64,fsync,fdatasync"]
    traced = subprocess.run(
        [*strace, sys.executable, "-c", script, tmp_path], capture_output=True, text=True
    )
    if "ptrace" in traced.stderr.lower():
        pytest.skip("this machine does not allow tracing")
    appends = traced.stderr.split('"returned"')[1:-1]
    assert len(appends) == 5
    for calls in appends:
        on_log = re.findall(r"(write|sync)(?:64)?\(\d+<[^>]*-wal>", calls)
        assert on_log == ["write"] * (len(on_log) - 1) + ["sync"]
        assert calls.count("sync(") == 1


def commits(folder):
    return int.from_bytes((folder / "acknowledged").read_bytes()[4:])


class HeldPayloads(list):
    """Stops the commit that reads it, until released."""

    def __init__(self):
        super().__init__([b"held"])
        self.reached, self.released = threading.Event(), threading.Event()

    def __iter__(self):
        self.reached.set()
        self.released.wait(30)
        return super().__iter__()


def test_appends_that_wait_together_share_a_commit_and_fail_apart(opened, tmp_path):
    store = opened(tmp_path)
    (blocker, first), *others = [start(store, f"feed-{n}") for n in range(5)]
    before, held = commits(tmp_path), HeldPayloads()
    with ThreadPoolExecutor(6) as pool:
        pool.submit(blocker.append, first, held)
        held.reached.wait(30)
        stray = pool.submit(blocker.append, Position(9, 9), [b"stray"])
        appends = [pool.submit(journal.append, at, [b"shared"]) for journal, at in others]
        wait_until(lambda: len(store._appends._waiting) == 5)
        held.released.set()
    assert [payloads(append.result()) for append in appends] == [[b"shared"]] * 4
    assert isinstance(stray.exception(), Diverged)
    assert commits(tmp_path) == before + 2


def test_a_large_snapshot_is_written_and_erased_in_steps(opened, tmp_path):
    store = opened(tmp_path)
    journal, first = start(store, state=bytes(8 * STEP_BYTES))
    end = write(journal, first, b"change")
    before = commits(tmp_path)
    journal.save(end, {"state": bytes(8 * STEP_BYTES)}, since=0)
    assert commits(tmp_path) - before > 16


def test_disk_use_levels_off(opened, tmp_path):
    journal, end = start(opened(tmp_path))
    sizes = []
    for _ in range(8):
        for _ in range(20):
            end = write(journal, end, bytes(50_000))
        journal.save(end, {"state": bytes(500_000)}, since=0)
        sizes.append(len(bytes_on_disk(tmp_path)))
    assert sizes[-1] <= sizes[2]


def test_the_log_stays_bounded_without_snapshots(opened, tmp_path):
    journal, end = start(opened(tmp_path))
    for _ in range(40):
        end = write(journal, end, bytes(500_000))
    assert (tmp_path / "journal.db-wal").stat().st_size <= 8 << 20


def test_a_delete_takes_the_data_off_the_disk(opened, tmp_path):
    store = opened(tmp_path)
    journal, first = start(store, state=b"alice" * 1000)
    write(journal, first, b"alice")
    start(store, "other", state=b"bob")
    assert b"alice" in bytes_on_disk(tmp_path)
    store.delete("feed")
    assert b"alice" not in bytes_on_disk(tmp_path)
    assert contents(store) == {"other": ({"state": b"bob"}, [])}


def test_a_snapshot_takes_what_it_replaces_off_the_disk(opened, tmp_path):
    """Mixed sizes from many journals make SQLite move rows, which is when it leaves copies."""
    rng, store = random.Random(0), opened(tmp_path)
    journals = [start(store, f"feed-{n}") for n in range(8)]
    live = [set() for _ in journals]
    for user in range(3000):
        n = min(int(rng.expovariate(0.5)), 7)
        (journal, end), name = journals[n], b"<%05d>" % user
        end = write(journal, end, name * rng.choice([3, 10, 30, rng.randrange(1, 700)]))
        journals[n] = journal, end
        live[n].add(name)
        if rng.random() < 0.015:
            journal.save(end, {"state": name * 3}, since=0)
            live[n] = {name}
            assert set(re.findall(rb"<\d{5}>", bytes_on_disk(tmp_path))) == set().union(*live)
