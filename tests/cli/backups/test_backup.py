import hashlib
import io
import json
import random
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial

import pytest

from betabucket import Bandit, Client, Hashed, UpdateStatus
from betabucket_cli.main import main
from betabucket_server.journal.contract import StoreError
from betabucket_server.journal.stores import open_store
from betabucket_server.rpc.security import Security
from betabucket_server.service.backups import backup_file
from betabucket_server.service.backups.backup_file import SIGNATURE, BackupFile, Copy, Heading
from tests.operating import PATIENCE, TOKENS, certificates, with_tokens
from tests.servers import LocalServer
from tests.valkey_servers import ValkeyServer, require_valkey, wait_until


@pytest.fixture
def run(monkeypatch, capsys):
    """Run the command in this process, expect an exit status, and return what it printed."""

    def command(*arguments, status=0):
        monkeypatch.setattr(sys, "argv", ["betabucket", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        printed = capsys.readouterr()
        assert (ended.value.code or 0) == status, printed.err
        return printed.err if status else printed.out

    return command


@pytest.fixture
def file(tmp_path):
    (tmp_path / "backups").mkdir()
    return tmp_path / "backups" / "all.backup"


def state_of(client):
    bandits = {name: client.bandit(name) for name in client.list_bandits()}
    return {name: (list(each.posteriors()), list(each.arms())) for name, each in bandits.items()}


def test_open_decisions_move_from_sqlite_to_valkey_and_back(
    run, file, tmp_path, valkey_url, monkeypatch
):
    with closing(open_store(valkey_url)) as store:
        monkeypatch.setattr("tests.servers.START", store.now())  # Valkey keeps the real time.
    with LocalServer(tmp_path / "first") as server, Client(server.address) as client:
        feed = client.create_bandit("feed", ["a", "b"])
        ids = feed.select_batch(["x", "y", "z"]).ids
        feed.update(ids[0], 1)
        feed.pause_arms(["b"])
        held = client.create_bandit("held", ["c"], Hashed(["f"], 8), attribution_window=3600)
        waiting = held.select({"f": "v"})
        prices = client.create_bandit("prices", ["19", "24"], sticky_for=3600)
        visit = partial(Bandit.select_batch, contexts=[None] * 20, units=list(range(20)))
        kept = list(visit(prices))
        state = state_of(client)
        run("backup", file, "--address", server.address)
    assert file.stat().st_mode & 0o777 == 0o600

    for moves, store in enumerate([valkey_url, tmp_path / "second"], 1):
        into = "Valkey" if store is valkey_url else store
        assert (
            run("restore", file, "--store", store) == f"restored feed, held, prices into {into}\n"
        )
        with LocalServer(store) as server, Client(server.address) as client:
            assert state_of(client) == state
            assert list(visit(client.bandit("prices"))) == kept
            statuses = client.bandit("feed").update_batch(ids[: moves + 1], [1] * (moves + 1))
            assert list(statuses.statuses) == [UpdateStatus.DUPLICATE] * moves + ["applied"]
            assert client.bandit("held").update(waiting.id, moves / 2) is UpdateStatus.APPLIED
            state = state_of(client)
            run("backup", file, "--address", server.address, "--replace")

    with LocalServer(tmp_path / "second") as server, Client(server.address) as client:
        server.advance(4000)
        (cell,) = client.bandit("held").posteriors()
        assert (cell.trials, cell.successes, cell.pending) == (1, 1, 0)


def test_a_backup_under_writes_is_consistent(run, file, server, client, tmp_path):
    feed = client.create_bandit("feed", ["a", "b"])
    ids = feed.select_batch([f"user{row % 50}" for row in range(20_000)]).ids
    acknowledged, finished = [], threading.Event()

    def update_in_order():
        while not finished.is_set() and len(acknowledged) < len(ids):
            batch = ids[len(acknowledged) :][:10]
            feed.update_batch(batch, [1] * 10)
            acknowledged.extend(batch)

    with ThreadPoolExecutor(1) as writer:
        writing = writer.submit(update_in_order)
        before = wait_until(lambda: len(acknowledged))
        try:
            run("backup", file, "--address", server.address)
        finally:
            finished.set()
        writing.result()

    run("restore", file, "--store", tmp_path / "copy")
    with LocalServer(tmp_path / "copy") as copy, Client(copy.address) as reader:
        feed = reader.bandit("feed")
        counted = int(sum(cell.trials for cell in feed.posteriors()))
        assert counted >= before
        assert counted % 10 == 0
        statuses = list(feed.update_batch(ids, [1] * len(ids)).statuses)
        assert statuses == ["duplicate"] * counted + ["applied"] * (len(ids) - counted)


def test_a_restore_overwrites_only_when_told_and_running_replicas_follow(run, file, valkey_url):
    with LocalServer(valkey_url) as server, Client(server.address) as client:
        feed = client.create_bandit("feed", ["a"])
        client.create_bandit("deleted")
        feed.update(feed.select().id, 1)
        run("backup", file, "--address", server.address)
        feed.update(feed.select().id, 1)
        feed.add_arms(["later"])
        later = feed.select(candidates=["later"])
        client.delete_bandit("deleted")

        assert "already has 'feed'" in run("restore", file, "--store", valkey_url, status=1)
        assert list(client.list_bandits()) == ["feed"]
        run("restore", file, "--store", valkey_url, "--bandit", "deleted")
        assert [cell.trials for cell in feed.posteriors()] == [2]

        run("restore", file, "--store", valkey_url, "--replace")
        wait_until(lambda: server.state("feed").arms.count == 1)
        feed.add_arms(["another"])  # It takes the number that "later" had.
        assert feed.update(later.id, 1) is UpdateStatus.UNKNOWN
        assert [(cell.arm, cell.trials) for cell in feed.posteriors()] == [("a", 1)]


def test_with_the_store_down_only_a_backup_from_memory_is_made(run, file, tmp_path):
    require_valkey()
    with ValkeyServer(tmp_path / "valkey") as valkey, LocalServer(valkey.url) as server:
        with Client(server.address) as client:
            client.create_bandit("feed", ["a"])
        valkey.kill()
        assert "no backup from" in run("backup", file, "--address", server.address, status=1)
        assert list(file.parent.iterdir()) == []
        printed = run("backup", file, "--address", server.address, "--from-memory", "--json")
    assert json.loads(printed)["bandits"] == ["feed"]


def test_a_backup_that_fails_leaves_the_last_one_alone(run, file, server, client):
    client.create_bandit("feed")
    file.write_bytes(b"the last one")
    backup = "backup", file, "--address", server.address
    assert "--replace" in run(*backup, status=1)
    assert "none named 'typo'" in run(*backup, "--replace", "--bandit", "typo", status=1)
    with server.live("feed")._folding:
        assert "sent nothing" in run(*backup, "--replace", "--timeout", 0.2, status=1)
    assert [each.read_bytes() for each in file.parent.iterdir()] == [b"the last one"]


def test_a_backup_needs_admin_and_tries_each_address(run, file, tmp_path):
    files = certificates(tmp_path / "tls")
    with (
        LocalServer(tmp_path / "a", security=Security()) as plain,
        LocalServer(tmp_path / "b", security=with_tokens(**files.server)) as secure,
    ):
        addresses = f"{plain.address},{secure.address}"
        backup = "backup", file, "--address", addresses, "--tls-ca", files.ca, "--timeout", PATIENCE
        assert "needs the admin role" in run(*backup, "--token", TOKENS["serve"], status=1)
        assert "in BETABUCKET_TOKEN or --token" in run(*backup, status=1)
        assert "backed up 0 bandits" in run(*backup, "--token", TOKENS["admin"])


def test_a_restore_checks_everything_before_it_touches_the_store(run, file, server, client):
    client.create_bandit("feed", ["a"])
    run("backup", file, "--address", server.address)
    sound, target = file.read_bytes(), file.parent / "target"
    assert run("restore", file, "--store", target, "--check") == "checked feed\n"
    assert "lacks 'x'" in run("restore", file, "--store", target, "--bandit", "x", status=1)
    assert "another server is using" in run("restore", file, "--store", server.store, status=1)

    sequence, parts = BackupFile(io.BytesIO(sound), "").read("feed")
    feed = Copy(Heading("feed", sequence, list(parts)), parts.values())
    later = SIGNATURE + (99).to_bytes(8)
    for contents, complaint in [
        (b"", "not a betabucket backup"),
        (sound[:-1], "damaged or cut short"),
        (later + hashlib.sha256(later).digest(), "upgrade betabucket"),
        *(
            (b"".join(backup_file.chunks([feed, bad])), "damaged")
            for bad in (
                Copy(Heading("junk", 0, ["core"]), [b"junk"]),
                Copy(Heading("{name}", sequence, list(parts)), parts.values()),
                Copy(Heading("shifted", sequence + 1, list(parts)), parts.values()),
                Copy(Heading("short", 0, ["core"]), []),
            )
        ),
    ]:
        file.write_bytes(contents)
        assert complaint in run("restore", file, "--store", target, status=1)
    assert not target.exists()


def test_any_changed_or_missing_byte_is_noticed():
    sound = b"".join(backup_file.chunks([Copy(Heading("a", 3, ["p", "q"]), [b"one", b""])]))
    assert BackupFile(io.BytesIO(sound), "it").read("a") == (3, {"p": b"one", "q": b""})
    for place in range(len(sound)):
        flipped = sound[:place] + bytes([sound[place] ^ 1]) + sound[place + 1 :]
        for damaged in (flipped, sound[:place], sound + sound[place:]):
            with pytest.raises(StoreError):
                BackupFile(io.BytesIO(damaged), "it")


def test_a_bandit_larger_than_a_message_is_carried(run, file, server, client, tmp_path):
    noise = random.Random(0)  # so that the names do not compress
    segments = [noise.randbytes(100).hex() for _ in range(30_000)]
    client.create_bandit("feed", ["a"]).select_batch(segments)
    run("backup", file, "--address", server.address)
    assert file.stat().st_size > 4 * 2**20
    run("restore", file, "--store", tmp_path / "copy")
    with LocalServer(tmp_path / "copy") as copy:
        assert copy.state("feed").segments.names[:30_000].tolist() == segments
