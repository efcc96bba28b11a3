"""Valkey loses data, so that a server's memory is the last copy."""

import io
import shutil
from contextlib import closing
from urllib.request import urlopen

import pytest

from betabucket import NotFoundError, UnavailableError, UpdateStatus
from betabucket_server.journal.contract import StoreUnavailable
from betabucket_server.journal.stores import open_store
from betabucket_server.model.buckets import Segments
from betabucket_server.model.settings import Settings
from betabucket_server.service import creating
from betabucket_server.service.backups import backup
from betabucket_server.service.backups.backup_file import BackupFile
from tests.operating import health_of
from tests.replicas import eventually, totals
from tests.valkey_servers import wait_until

KEYS = {kind: f"betabucket:{{feed}}:{kind}" for kind in ("state", "entries", "pieces")}


def come_back_empty(valkey, _):
    valkey.kill()
    shutil.rmtree(valkey.folder / "appendonlydir")
    valkey.start()


LOSSES = {
    "empty": come_back_empty,
    "older dump": lambda valkey, earlier: valkey.restart_from(earlier),
    "flushed": lambda valkey, _: valkey.clear(),
    "all evicted": lambda valkey, _: valkey.client.delete(*KEYS.values()),
    **{
        f"{kind} evicted": lambda valkey, _, key=key: valkey.client.delete(key)
        for kind, key in KEYS.items()
    },
}


def backed_up(server):
    return BackupFile(io.BytesIO(b"".join(backup.chunks(server.server.registry, []))), "backup")


def restore(file, url, replace=False):
    with closing(open_store(url)) as store:
        backup.restore(file, file.names, store, replace)


def wait_for_loss(*servers):
    wait_until(lambda: all(each.server.registry.lost() == ["feed"] for each in servers))


def metrics_of(server):
    with urlopen(f"http://{server.server.metrics_address}/metrics") as metrics:
        return metrics.read().decode()


@pytest.mark.parametrize("loss", LOSSES)
def test_servers_keep_what_was_lost_until_it_is_restored(
    replica, breakable_valkey, tmp_path, caplog, loss
):
    url = breakable_valkey.url
    one, other = both = [replica(url, survey_interval=0.05, metrics="0") for _ in range(2)]
    one.client.create_bandit("feed")
    one.client.delete_bandit("feed")  # The trace of this must not explain the later loss.
    feed = one.client.create_bandit("feed", ["a"])
    earlier = shutil.copytree(breakable_valkey.folder, tmp_path / "earlier")
    feed.update(feed.select().id, 1)
    assert totals(other.client.bandit("feed")) == (1, 1)

    LOSSES[loss](breakable_valkey, earlier)
    wait_for_loss(*both)
    feed = other.client.create_bandit("feed", ["a"])  # as a caller does when it starts
    waiting = feed.select().id
    with pytest.raises(UnavailableError):
        feed.update(waiting, 1, timeout=0.05)
    assert totals(feed) == (1, 1)
    assert other.client.list_bandits() == ["feed"]
    assert "the store has lost data of bandit 'feed'" in caplog.text
    assert "betabucket_lost_bandits 1.0" in metrics_of(one)
    assert (health_of(one.address), health_of(one.address, "betabucket.bandits")) == (
        "SERVING",
        "NOT_SERVING",
    )
    wait_until(lambda: health_of(one.address, "betabucket.writes") == "NOT_SERVING")

    restore(backed_up(one), url, replace=bool(breakable_valkey.client.exists(KEYS["state"])))
    assert feed.update(waiting, 1) == UpdateStatus.APPLIED
    for server in (*both, replica(url)):
        assert totals(server.client.bandit("feed")) == (2, 2)
        wait_until(lambda at=server.address: health_of(at, "betabucket.writes") == "SERVING")
    assert "betabucket_lost_bandits 0.0" in metrics_of(one)


def test_a_server_that_has_heard_nothing_still_backs_it_up(replica, valkey_url, valkey_server):
    server = replica(valkey_url)
    server.client.create_bandit("feed", ["a"])
    server.deaf = True
    valkey_server.clear()
    assert backed_up(server).names == ["feed"]


def test_an_empty_bandit_made_before_the_loss_was_noticed_does_not_take_its_place(
    replica, valkey_url, valkey_server
):
    holder = replica(valkey_url)
    feed = holder.client.create_bandit("feed", ["a"])
    feed.update(feed.select().id, 1)
    holder.deaf = True
    wait_until(lambda: not holder.live().may_be_due())
    valkey_server.clear()
    newcomer = replica(valkey_url).client.create_bandit("feed", ["a"])
    assert totals(feed) == (1, 1)
    restore(backed_up(holder), valkey_url, replace=True)
    assert totals(feed) == totals(newcomer) == (1, 1)


@pytest.mark.parametrize("loss", ["flushed", "older dump"])
def test_a_new_server_builds_nothing_on_what_is_left(replica, breakable_valkey, tmp_path, loss):
    url = breakable_valkey.url
    holder = replica(url, survey_interval=0.05)
    feed = holder.client.create_bandit("feed", ["a"])
    earlier = shutil.copytree(breakable_valkey.folder, tmp_path / "earlier")
    feed.update(feed.select().id, 1)
    LOSSES[loss](breakable_valkey, earlier)
    wait_until(lambda: breakable_valkey.client.exists("betabucket:{feed}:held"))

    newcomer = replica(url)
    with pytest.raises(StoreUnavailable, match="another server still holds"):
        creating.create(newcomer.server.registry, "feed", ["a", "b"], Segments(), Settings())
    restore(backed_up(holder), url, replace=True)
    assert totals(newcomer.client.create_bandit("feed", ["a", "b"])) == (1, 1)


def test_writes_go_on_if_the_data_comes_back(replica, breakable_valkey, tmp_path):
    server = replica(breakable_valkey.url, survey_interval=0.05)
    feed = server.client.create_bandit("feed", ["a"])
    decision = feed.select()
    breakable_valkey.kill()
    files = shutil.copytree(breakable_valkey.folder, tmp_path / "files")
    come_back_empty(breakable_valkey, None)
    wait_for_loss(server)
    breakable_valkey.restart_from(files)
    assert feed.update(decision.id, 1) == UpdateStatus.APPLIED
    assert server.server.registry.lost() == []


def test_deleting_a_lost_bandit_gives_it_up_on_every_server(replica, valkey_url, valkey_server):
    both = [replica(valkey_url, survey_interval=0.05) for _ in range(2)]
    for server in both:
        server.client.create_bandit("feed", ["a"])
    valkey_server.clear()
    wait_for_loss(*both)
    both[0].client.delete_bandit("feed")
    wait_until(lambda: not both[1].server.registry.loaded())
    assert both[1].server.registry.fresh("feed") is None


def test_a_delete_that_a_server_never_heard_of_is_still_a_delete(replica, valkey_url):
    one, other = replica(valkey_url), replica(valkey_url)
    feed = other.client.create_bandit("feed", ["a"])
    other.deaf = True
    one.client.delete_bandit("feed")
    with pytest.raises(NotFoundError):
        eventually(feed.info)
    assert other.server.registry.lost() == []
