"""A disk that neither answers nor fails."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
from grpc import StatusCode

from betabucket.v1 import bandit_service_pb2 as api
from betabucket.v1.bandit_service_pb2_grpc import BanditServiceStub
from betabucket_server.journal.contract import StoreUnavailable
from betabucket_server.journal.sqlite import disk
from betabucket_server.journal.sqlite.folder import Folder
from betabucket_server.journal.sqlite.journal import SqliteJournal
from betabucket_server.rpc.health import WRITES
from tests.operating import PATIENCE, channel_to, code_of, health_of
from tests.replicas import eventually, totals
from tests.valkey_servers import wait_until

pytestmark = pytest.mark.one_client


@contextmanager
def stalling_in(owner, name):
    back, original = threading.Event(), getattr(owner, name)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(disk, "STALLED_AFTER", 0.05)
        patch.setattr(owner, name, lambda *given: back.wait(PATIENCE) and original(*given))
        try:
            yield
        finally:
            back.set()


@pytest.mark.parametrize(
    "where", [(SqliteJournal, "_append"), (Folder, "acknowledge")], ids=["before", "after"]
)
def test_writes_fail_selects_go_on_and_retries_count_once(server, client, where):
    """The stall comes before the commit, or after it."""
    feed = client.create_bandit("feed", ["a"])
    windowed = client.create_bandit("windowed", ["a"], attribution_window=60)
    ids = feed.select_batch([None] * 4).ids
    windowed.select()
    with stalling_in(*where), channel_to(server.address) as channel:
        assert windowed.select().id is None  # Its exposure is written later, and taken back.
        for each in ids:
            update = api.UpdateRequest(bandit="feed", id=each, reward=1)
            assert code_of(BanditServiceStub(channel).Update, update) == StatusCode.UNAVAILABLE
        assert feed.select().id
        assert totals(feed) == (0, 0)
        wait_until(lambda: health_of(server.address, WRITES) == "NOT_SERVING")
        assert health_of(server.address) == "SERVING"
    wait_until(lambda: health_of(server.address, WRITES) == "SERVING")
    assert feed.update_batch(ids, 1).counts == {"applied": 4}
    eventually(lambda: windowed.posteriors().pending.sum() == 1)
    server.restart()
    assert totals(feed) == (4, 4)
    assert windowed.posteriors().pending.sum() == 1


def test_an_update_that_was_refused_and_lands_later_is_not_counted_again(server, client):
    feed = client.create_bandit("feed", ["a"])
    update = api.UpdateRequest(bandit="feed", id=feed.select().id, reward=1)
    with stalling_in(Folder, "acknowledge"), channel_to(server.address) as channel:
        assert code_of(BanditServiceStub(channel).Update, update) == StatusCode.UNAVAILABLE
    assert feed.update(update.id, 1) == "duplicate"
    assert totals(feed) == (1, 1)


def test_a_job_behind_a_stalled_one_never_runs_and_a_stop_does_not_wait(monkeypatch):
    thread, done = disk.DiskThread("here"), []
    began, back, stopped = (threading.Event() for _ in range(3))
    with ThreadPoolExecutor(1) as pool:
        monkeypatch.setattr(disk, "STALLED_AFTER", 0.1)
        stalled = pool.submit(thread.run, lambda: (began.set(), back.wait(PATIENCE)))
        assert began.wait(PATIENCE)
        with pytest.raises(StoreUnavailable, match="stalled"):
            thread.run(lambda: done.append("queued"))
        assert isinstance(stalled.exception(), StoreUnavailable)
    thread.stop(stopped.set)
    assert not stopped.is_set()
    back.set()
    assert stopped.wait(PATIENCE)
    assert not done
