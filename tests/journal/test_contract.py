"""What every store promises, on SQLite, a lone Valkey and a Cluster."""

import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from betabucket_server.journal.contract import (
    FORMAT_VERSION,
    Deleted,
    Diverged,
    Position,
    StoreUnavailable,
    TooNew,
)
from betabucket_server.journal.manifest import STEP_BYTES, Manifest
from betabucket_server.journal.valkey.store import ValkeyStore
from tests.journal.journals import contents, payloads, read_all, start, write


@pytest.fixture(params=["folder", "valkey_url", "valkey_cluster_url"])
def reopen(request, opened, tmp_path):
    if request.param == "folder":
        return lambda: opened(tmp_path / "data")
    url = request.getfixturevalue(request.param)
    return lambda: opened(url, ValkeyStore, slack=0)


@pytest.fixture
def store(reopen):
    return reopen()


def test_a_new_store_is_empty(store):
    assert store.names() == []
    assert store.open("feed") is None
    assert store.delete("feed") is False


def test_a_journal_starts_from_its_snapshot(store):
    journal = store.create("feed", 2**40, {"arms": b"abc", "empty": b""})
    position, parts = journal.load()
    assert (position.sequence, parts) == (2**40, {"arms": b"abc", "empty": b""})
    assert journal.snapshot_sequence() == 2**40
    assert journal.read(position) == []
    assert write(journal, position, b"next").sequence == 2**40 + 1


def test_a_replaced_journal_is_deleted_and_leaves_nothing_behind(store):
    old, position = start(store, gone=b"old")
    position = write(old, position, b"entry")
    for name in ("feed", "new"):
        store.replace(name, 0, {"arms": b"abc"})
    assert contents(store) == dict.fromkeys(["feed", "new"], ({"arms": b"abc"}, []))
    with pytest.raises(Deleted):
        write(old, position, b"late")


def test_a_replacement_that_fails_part_way_leaves_the_old_journal(store, monkeypatch):
    write(*start(store, arms=b"old"), b"entry")

    def fail(_):  # The manifest is written last, after every piece.
        raise StoreUnavailable("the disk is full")

    with monkeypatch.context() as patch:
        patch.setattr(Manifest, "encode", fail)
        with pytest.raises(StoreUnavailable):
            store.replace("feed", 0, {"arms": b"new"})
    assert contents(store) == {"feed": ({"arms": b"old"}, [b"entry"])}


def test_names_are_listed_in_order(store):
    for name in ("b", "a.1", "C_2", "a-1"):
        start(store, name)
    assert store.names() == ["C_2", "a-1", "a.1", "b"]


def test_of_many_who_create_one_name_one_succeeds(store):
    with ThreadPoolExecutor(8) as pool:
        made = list(pool.map(lambda n: store.create("feed", 0, {"by": b"%d" % n}), range(8)))
    (winner,) = [n for n, journal in enumerate(made) if journal]
    assert contents(store) == {"feed": ({"by": b"%d" % winner}, [])}


def test_entries_are_numbered_and_read_back_as_written(store):
    journal, first = start(store)
    written = [b"one", b"", bytes(range(256))]
    entries = journal.append(first, written)
    assert [entry.position.sequence for entry in entries] == [1, 2, 3]
    assert payloads(entries) == written
    assert journal.read(first) == entries
    assert journal.read(entries[0].position) == entries[1:]
    assert journal.read(entries[-1].position) == []
    assert journal.last_sequence() == 3


def test_an_append_first_returns_what_the_caller_had_not_seen(store):
    journal, first = start(store)
    write(store.open("feed"), first, b"theirs")
    assert payloads(journal.append(first, [])) == [b"theirs"]
    entries = journal.append(first, [b"ours"])
    assert payloads(entries) == [b"theirs", b"ours"]
    assert journal.read(first) == entries


@pytest.mark.parametrize(("count", "size"), [(7, STEP_BYTES // 2), (1200, 1)])
def test_a_read_is_bounded_but_an_append_catches_up_whole(store, count, size):
    journal, first = start(store)
    backlog = [bytes([n % 256]) * size for n in range(count)]
    write(journal, first, *backlog)
    assert 0 < len(journal.read(first)) < count
    assert payloads(journal.append(first, [b"last"])) == [*backlog, b"last"]
    assert payloads(read_all(journal, first)) == [*backlog, b"last"]


def test_concurrent_writers_all_see_one_order(store):
    firsts = {name: start(store, name)[1] for name in ("a", "b")}

    def writer(number):
        name = "ab"[number % 2]
        journal, seen = store.open(name), []
        for turn in range(25):
            after = seen[-1].position if seen else firsts[name]
            seen += journal.append(after, [b"%d %d" % (number, turn)])
        return name, seen

    with ThreadPoolExecutor(8) as pool:
        views = list(pool.map(writer, range(8)))
    for name, seen in views:
        entries = read_all(store.open(name), firsts[name])
        assert len(entries) == len(set(payloads(entries))) == 100
        assert seen == entries[: len(seen)]


@pytest.mark.parametrize("sequence", [0, 1, 2, 3])
def test_a_position_from_another_history_diverges_and_writes_nothing(store, sequence):
    journal, first = start(store)
    write(journal, first, b"one", b"two")
    stranger = Position(sequence, 12345)
    with pytest.raises(Diverged):
        journal.read(stranger)
    with pytest.raises(Diverged):
        journal.append(stranger, [b"lost"])
    assert contents(store) == {"feed": ({}, [b"one", b"two"])}


def test_a_snapshot_from_another_history_is_not_saved(store):
    journal, first = start(store, state=b"true")
    write(journal, first, b"one")
    with pytest.raises(Diverged):
        journal.save(Position(1, 12345), {"state": b"false"}, since=0)
    assert contents(store) == {"feed": ({"state": b"true"}, [b"one"])}


def test_a_snapshot_keeps_replaces_adds_and_drops_parts(store):
    journal, first = start(store, kept=b"1", replaced=b"2", dropped=b"3")
    middle = write(journal, first, b"before")
    write(journal, middle, b"after")
    assert journal.save(middle, {"kept": None, "replaced": b"two", "added": b"4"}, since=0)
    assert journal.snapshot_sequence() == 1
    parts = {"kept": b"1", "replaced": b"two", "added": b"4"}
    assert contents(store) == {"feed": (parts, [b"after"])}


def test_a_reader_behind_the_snapshot_diverges(store):
    journal, first = start(store)
    one, two = journal.append(first, [b"one", b"two"])
    journal.save(two.position, {}, since=0)
    for behind in (first, one.position):
        with pytest.raises(Diverged):
            journal.read(behind)
    assert payloads(journal.append(two.position, [b"three"])) == [b"three"]


@pytest.mark.parametrize(
    ("sequence", "parts", "since"),
    [
        pytest.param(1, {"state": b"new"}, 0, id="older than the stored one"),
        pytest.param(2, {"state": b"new"}, 0, id="as old as the stored one"),
        pytest.param(4, {"state": None}, 3, id="the stored one is before since"),
        pytest.param(4, {"other": None}, 2, id="a part to be kept is not there"),
    ],
)
def test_a_save_that_does_not_fit_changes_nothing(store, sequence, parts, since):
    journal, first = start(store)
    entries = journal.append(first, [b"1", b"2", b"3", b"4"])
    journal.save(entries[1].position, {"state": b"old"}, since=0)
    assert journal.save(entries[sequence - 1].position, parts, since) is False
    assert contents(store) == {"feed": ({"state": b"old"}, [b"3", b"4"])}


def test_a_snapshot_holds_large_parts_and_thousands_of_small_ones(store):
    rng = random.Random(1)
    parts = {f"block-{n}": rng.randbytes(20) for n in range(3000)}
    parts["large"] = rng.randbytes(3 * STEP_BYTES + 1)
    journal, first = start(store, **parts)
    end = write(journal, first, b"change")
    assert journal.save(end, {**dict.fromkeys(parts), "block-7": b"new"}, since=0)
    assert journal.load() == (end, {**parts, "block-7": b"new"})


def test_loads_are_whole_while_others_save(store):
    def parts_at(sequence):
        return {name: bytes([sequence]) * STEP_BYTES for name in "ab"}

    journal, first = start(store, **parts_at(0))
    positions = [entry.position for entry in journal.append(first, [b""] * 12)]
    with ThreadPoolExecutor(2) as pool:
        saves = [pool.submit(journal.save, p, parts_at(p.sequence), 0) for p in positions]
        while not all(save.done() for save in saves):
            position, parts = journal.load()
            assert parts == parts_at(position.sequence)
    assert [save.result() for save in saves][-1] is True
    assert journal.load() == (positions[-1], parts_at(12))


def test_a_deleted_journal_stays_deleted_when_its_name_is_used_again(store):
    old, first = start(store, state=b"old")
    end = write(old, first, b"old")
    assert store.delete("feed") is True
    assert store.names() == []
    start(store, state=b"new")
    for call in (
        old.load,
        old.snapshot_sequence,
        lambda: old.require_version(2),
        lambda: old.read(first),
        lambda: old.append(end, [b"late"]),
        lambda: old.save(end, {}, since=0),
    ):
        with pytest.raises(Deleted):
            call()
    assert contents(store) == {"feed": ({"state": b"new"}, [])}


def test_everything_is_there_after_reopening(store, reopen):
    journal, first = start(store)
    middle = write(journal, first, b"before")
    journal.save(middle, {"state": b"saved"}, since=0)
    end = write(journal, middle, b"after")
    start(store, "gone")
    store.delete("gone")
    store.close()
    again = reopen()
    assert contents(again) == {"feed": ({"state": b"saved"}, [b"after"])}
    assert write(again.open("feed"), end, b"more").sequence == 3


def test_those_who_have_a_journal_open_carry_on_when_its_version_is_raised(store, reopen):
    journal, first = start(store, state=b"one")
    middle = write(journal, first, b"plain")
    raiser = store.open("feed")
    raiser.require_version(2)
    write(raiser, middle, b"new")
    assert payloads(journal.append(middle, [b"more"])) == [b"new", b"more"]
    assert journal.save(middle, {"state": None}, since=0)
    store.close()
    assert contents(reopen()) == {"feed": ({"state": b"one"}, [b"new", b"more"])}


def test_a_journal_can_start_at_a_later_version(store):
    journal = store.create("feed", 0, {"state": b"made"}, version=2)
    write(journal, journal.load().position, b"entry")
    assert store.create("feed", 0, {}, version=2) is None
    assert contents(store) == {"feed": ({"state": b"made"}, [b"entry"])}
    for version in (2, 1):
        store.replace("feed", 0, {"state": b"%d" % version}, version)
        assert contents(store) == {"feed": ({"state": b"%d" % version}, [])}


def test_a_version_that_is_known_to_be_reached_costs_no_call(store):
    plain, raised = start(store, "plain")[0], start(store, "raised")[0]
    raised.require_version(2)
    created, reopened = store.create("created", 0, {}, version=2), store.open("raised")
    store.close()  # Any call on it would now fail.
    plain.require_version(1)
    for journal in (raised, created, reopened):
        journal.require_version(2)
        with pytest.raises(StoreUnavailable):
            journal.last_sequence()


def test_a_version_that_this_release_could_not_read_back_is_not_written(store):
    journal, _ = start(store)
    with pytest.raises(TooNew):
        journal.require_version(FORMAT_VERSION + 1)
    with pytest.raises(TooNew):
        store.create("new", 0, {}, FORMAT_VERSION + 1)
    assert contents(store) == {"feed": ({}, [])}


def test_the_time_is_that_of_the_wall_clock(store):
    before, now, after = time.time(), store.now(), time.time()
    assert before - 1 < now < after + 1


def test_changes_is_empty_when_nothing_happened(store):
    assert store.changes(0.01) == set()


def test_closing_ends_a_wait_for_changes_and_all_further_use(store):
    journal, first = start(store)
    waiter = threading.Thread(target=store.changes, args=[3600], daemon=True)
    waiter.start()
    store.close()
    waiter.join(30)
    assert not waiter.is_alive()
    with pytest.raises(StoreUnavailable, match="closed"):
        journal.append(first, [b"late"])
