"""What is stored of a bandit with Features: snapshots, replicas and backups."""

import io
from contextlib import closing

from betabucket import (
    Features,
)
from betabucket_server.journal.stores import open_store
from betabucket_server.service.backups import backup
from betabucket_server.service.backups.backup_file import BackupFile
from betabucket_server.service.naming.storing import Namer
from tests.servers import LocalServer, state_of
from tests.service.features.feeds import (
    FEATURES,
    IOS,
    beliefs,
    knows,
    suits,
    teach,
    visitors,
)
from tests.upgrades.write_fixture import back_up


def test_naming_the_values_of_a_deleted_bandit_holds_up_no_other(server, client, feed):
    feed.update_batch(feed.select_batch([IOS] * 100).ids, 0)
    server.advance(1)
    live = server.live("feed")
    client.delete_bandit("feed")
    texts = state_of(live).features.texts
    texts.clear()
    Namer().name_common_values(live)
    assert not texts


def test_a_snapshot_changes_nothing_of_what_is_learned_after_it(server, client):
    twins = [client.create_bandit(name, ["a", "b"], FEATURES) for name in ("saved", "replayed")]
    for seed in range(4):
        contexts = visitors(300, seed)
        arms = ["a", "b", "a"] * 100
        for twin in twins:
            twin.record(contexts, arms, 1, suits(contexts, arms))
        server.live("saved").save_snapshot()
        server.restart()
    assert beliefs(twins[0]) == beliefs(twins[1])


def test_only_the_texts_of_common_values_are_stored(server, client, tmp_path):
    feed = client.create_bandit("feed", ["a"], Features(["user"]))
    users = [f"rare-{i}" for i in range(200)] + ["frequent-visitor"] * 800
    feed.update_batch(feed.select_batch({"user": users}).ids, [0, 1] * 500)
    server.advance(1)
    server.restart()
    assert [list(texts.values()) for texts in server.state("feed").features.texts.values()] == [
        ["frequent-visitor"]
    ]


def test_replicas_fold_the_same_journal_into_the_same_model(replica, valkey_url):
    one, other = replica(valkey_url), replica(valkey_url)
    feeds = [each.client.create_bandit("feed", ["a", "b"], FEATURES) for each in (one, other)]
    for seed in range(6):
        batch = feeds[seed % 2].select_batch(contexts := visitors(100, seed))
        feeds[1 - seed % 2].update_batch(batch.ids, suits(contexts, batch.arms))
        if seed == 2:
            one.live().save_snapshot()
    other.deaf = True
    feeds[0].configure(buckets=Features(["device", "source"], numbers=["age"]))
    assert feeds[1].update(feeds[1].select({"source": "mail"}).id, 1) == "applied"
    late = replica(valkey_url).client.bandit("feed")
    assert beliefs(feeds[0]) == beliefs(feeds[1]) == beliefs(late)
    assert knows(late)


def test_a_backup_keeps_the_model_and_its_open_ids(server, feed, connect, tmp_path):
    teach(feed)
    open_id, file = feed.select(IOS).id, BackupFile(io.BytesIO(back_up(server.address)), "it")
    assert file.version_of("feed") == 2
    with closing(open_store(str(tmp_path / "copy"))) as store:
        backup.restore(file, backup.check(file, []), store)
    with LocalServer(tmp_path / "copy") as copy, connect(copy.address, timeout=30) as client:
        assert beliefs(client.bandit("feed")) == beliefs(feed)
        assert client.bandit("feed").update_batch([open_id] * 2, 1).counts["applied"] == 1
