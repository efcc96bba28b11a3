"""A real server is killed, finds its files damaged, or runs out of disk."""

import os
import re
import resource
import shutil
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import pytest

from betabucket import Client, ServerError, UnavailableError, UpdateStatus
from betabucket.v1 import types_pb2
from betabucket_server.journal.contract import Corrupt, StoreError
from tests.faults.processes import Victim
from tests.faults.workload import Workload
from tests.journal.journals import bytes_on_disk
from tests.replicas import eventually, totals
from tests.servers import LocalServer
from tests.valkey_servers import wait_until

APPLIED, DUPLICATE = UpdateStatus.APPLIED, UpdateStatus.DUPLICATE
SERVE = [sys.executable, "-m", "betabucket_cli", "serve", "--listen", "127.0.0.1:0", "--store"]


def connect(server, cleanup):
    return cleanup.enter_context(Client(server.address, timeout=60))


def reward(feed, count):
    for id in feed.select_batch(["x"] * count).ids:
        assert feed.update(id, 1) == APPLIED


@pytest.fixture(scope="module")
def killed_original(tmp_path_factory):
    """A snapshot, 41 more rewards, and kill -9."""
    folder = tmp_path_factory.mktemp("killed")
    with LocalServer(folder) as server, Client(server.address, timeout=60) as client:
        reward(client.create_bandit("feed", ["a", "b"]), 10)
        server.live("feed").save_snapshot()
    with Victim(folder, eager=False) as server, Client(server.address, timeout=60) as client:
        reward(client.bandit("feed"), 41)
        assert server.snapshots == 0
    return folder


@pytest.fixture
def killed(killed_original, tmp_path):
    return shutil.copytree(killed_original, tmp_path / "killed")


def test_all_41_rewards_after_a_snapshot_survive_a_kill(killed):
    for _ in range(2):
        with LocalServer(killed) as server, Client(server.address, timeout=60) as client:
            assert totals(client.bandit("feed")) == (51, 51)


def test_snapshots_over_and_over_under_load_then_a_kill_leave_the_clients_own_tally(tmp_path):
    with Victim(tmp_path) as server:
        with Workload([server.address], seed=2) as workload:
            wait_until(lambda: server.snapshots >= 10, 120)
            server.restart()
        assert workload.audit([server.address])["updates acknowledged"]


@pytest.mark.parametrize("name", ["journal.db", "journal.db-wal"])
def test_a_truncated_snapshot_or_journal_is_refused_at_both_restarts(killed, name):
    os.truncate(killed / name, (killed / name).stat().st_size // 2)
    for _ in range(2):
        with pytest.raises(Corrupt, match="restore"):
            LocalServer(killed)


def test_a_reward_from_16_threads_and_again_after_a_kill_counts_once(tmp_path, cleanup):
    server = cleanup.enter_context(Victim(tmp_path))
    feeds = [connect(server, cleanup).create_bandit("feed", ["a"]) for _ in range(16)]
    decision = feeds[0].select()
    with ThreadPoolExecutor(16) as pool:
        statuses = list(pool.map(lambda feed: feed.update(decision.id, 1), feeds))
    server.restart()
    statuses.append(feeds[0].update(decision.id, 1))
    assert sorted(statuses) == [APPLIED] + [DUPLICATE] * 16
    assert totals(feeds[0]) == (1, 1)


def test_three_clients_updates_are_exactly_3000_after_a_kill(tmp_path, cleanup):
    server = cleanup.enter_context(Victim(tmp_path))
    feeds = [connect(server, cleanup).create_bandit("feed", ["a", "b"]) for _ in range(3)]
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(reward, feeds, [1000] * 3))
    server.restart()
    assert totals(feeds[0]) == (3000, 3000)


def test_a_second_server_on_the_same_folder_refuses_to_start(server):
    with pytest.raises(StoreError, match="another server is using"):
        LocalServer(server.store)


def test_a_kill_in_mid_run_keeps_posteriors_pending_decisions_arms_and_settings(tmp_path, cleanup):
    server = cleanup.enter_context(Victim(tmp_path))
    feed = connect(server, cleanup).create_bandit("feed", ["a", "b", "c"])
    reward(feed, 20)
    feed.configure(attribution_window=3600, max_arm_share=0.7)
    feed.select_batch(["x", "y"] * 4)
    feed.pause_arms(["a"])
    feed.retire_arms(["b"])
    before = list(feed.posteriors()), feed.arms(), feed.info()
    server.restart()
    assert (list(feed.posteriors()), feed.arms(), feed.info()) == before
    assert feed.posteriors().pending.sum() == 8


class SmallDisk:
    """A tmpfs where one may be mounted, and otherwise a limit on the size of the server's files."""

    def __init__(self, folder, cleanup):
        self._ballast, self.mounted = folder / "ballast", False
        with suppress(OSError, subprocess.CalledProcessError):
            mount = ["mount", "-t", "tmpfs", "-o", "size=8m", "tmpfs", folder]
            subprocess.run(mount, check=True, capture_output=True)
            self.mounted = True
            cleanup.callback(subprocess.run, ["umount", folder], check=True)

    def fill(self, server):
        if self.mounted:
            with pytest.raises(OSError, match="No space"):
                self._ballast.write_bytes(bytes(9 * 2**20))
        else:
            self._limit(server, 1)

    def make_room(self, server):
        if self.mounted:
            self._ballast.unlink()
        else:
            self._limit(server, resource.RLIM_INFINITY)

    def _limit(self, server, size):
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))


def test_a_full_disk_acknowledges_nothing_selects_go_on_and_the_retry_counts_once(
    tmp_path, cleanup
):
    disk = SmallDisk(tmp_path, cleanup)
    server = cleanup.enter_context(Victim(tmp_path / "data", eager=False))
    feed = connect(server, cleanup).create_bandit("feed", ["a"])
    reward(feed, 3)
    decision = feed.select("x")

    disk.fill(server)
    with pytest.raises(UnavailableError):
        feed.update(decision.id, 1, timeout=0.5)
    known, new = feed.select("x"), feed.select("new")
    assert (known.arm, new.arm, new.id) == ("a", "a", None)
    assert totals(feed) == (3, 3)

    disk.make_room(server)
    eventually(lambda: feed.select("new").id)
    feed.update(decision.id, 1)
    assert feed.update(known.id, 1) == APPLIED
    server.restart()
    assert totals(feed) == (5, 5)


@pytest.mark.skipif(not shutil.which("strace"), reason="strace is not on PATH")
def test_fsync_comes_before_the_acknowledgement(tmp_path):
    trace, calls = tmp_path / "trace", "trace=pwrite64,fsync,fdatasync,sendmsg"
    strace = ["strace", "-D", "-f", "--seccomp-bpf", "-xx", "-s", "8192", "-e", calls, "-o", trace]
    with subprocess.Popen([*strace, *SERVE, tmp_path / "data"], stdout=subprocess.PIPE) as server:
        try:
            with Client(server.stdout.readline().split()[-1].decode(), timeout=60) as client:
                feed = client.create_bandit("feed", ["a"])
                ids = feed.select_batch(["x"] * 20).ids
                feed.update_batch(ids, 1)
        finally:
            server.terminate()
    wait_until(lambda: re.search(rf"^{server.pid} +\+\+\+", trace.read_text(), re.MULTILINE))

    def escaped(data):
        return re.escape("".join(f"\\x{byte:02x}" for byte in data))

    log = re.sub(r'", iov_len=\d+}, {iov_base="', "", trace.read_text())  # a message in one piece
    reply = bytes([types_pb2.UPDATE_STATUS_APPLIED] * 20)
    check = ids[0][-5:].encode()  # random, so compression leaves it as it is
    written = re.search(rf"pwrite64\((\d+), .*{escaped(check)}", log)
    answered = re.search(rf"sendmsg\(.*{escaped(reply)}", log)
    # Where threads overlap, strace gives a call's end a line of its own.
    ends = r"(\) += 0| <unfinished(?s:.*?)sync resumed>\) += 0)"
    assert re.search(rf"sync\({written[1]}{ends}", log[written.end() : answered.start()])


def test_a_forgotten_segments_name_leaves_the_disk_even_if_the_server_is_killed(tmp_path, cleanup):
    server = cleanup.enter_context(Victim(tmp_path, eager=False))
    feed = connect(server, cleanup).create_bandit("feed", ["a"], attribution_window=3600)
    feed.update_batch(feed.select_batch(["first person", "second person"]).ids, 1)

    def on_disk(name):
        with suppress(FileNotFoundError):
            return name in bytes_on_disk(tmp_path)
        return True

    feed.forget_segments(["first person"])
    wait_until(lambda: not on_disk(b"first person"))
    assert on_disk(b"second person")
    feed.forget_segments(["second person"])
    server.restart()
    wait_until(lambda: not on_disk(b"second person"))


def test_one_damaged_bandit_refuses_its_own_calls_and_can_be_deleted(server, client, caplog):
    damaged, sound = (client.create_bandit(name, ["a"]) for name in ("damaged", "sound"))
    reward(damaged, 2)
    reward(sound, 3)
    server.stop()
    with closing(sqlite3.connect(f"{server.store}/journal.db", isolation_level=None)) as sql:
        journal = "(SELECT id FROM journals WHERE name = 'damaged')"
        sql.execute(f"UPDATE entries SET data = x'00' WHERE sequence = 2 AND journal = {journal}")
    server.start()

    assert "bandit damaged cannot be served" in caplog.text
    assert totals(sound) == (3, 3)
    for call in (damaged.select, lambda: client.create_bandit("damaged", ["a"])):
        with pytest.raises(ServerError, match="restore"):
            call()
    client.delete_bandit("damaged")
    assert totals(client.create_bandit("damaged", ["a"])) == (0, 0)


def test_a_server_does_not_start_with_no_sound_bandit(killed):
    LocalServer(killed).stop()
    with closing(sqlite3.connect(killed / "journal.db", isolation_level=None)) as sql:
        sql.execute("UPDATE pieces SET data = x'00'")
    refused = subprocess.run([*SERVE, killed], capture_output=True, text=True, timeout=120)
    assert (refused.returncode, refused.stdout) == (1, "")
    assert "restore" in refused.stderr
    assert "Traceback" not in refused.stderr


@pytest.mark.parametrize(
    ("field", "value"), [("head", 1), ("floor", 1), ("trim_at", "soon"), ("manifest", "")]
)
def test_one_damaged_bandit_in_valkey_keeps_no_replica_from_starting(
    replica, valkey_url, valkey_server, field, value
):
    first = replica(valkey_url)
    for name in ("damaged", "sound"):
        reward(first.client.create_bandit(name, ["a"]), 3)
    valkey_server.client.hset("betabucket:{damaged}:state", field, value)
    client = replica(valkey_url).client
    assert totals(client.bandit("sound")) == (3, 3)
    if field == "trim_at":
        assert totals(client.bandit("damaged")) == (3, 3)
    else:
        with pytest.raises(ServerError, match="damaged or missing"):
            client.bandit("damaged")
