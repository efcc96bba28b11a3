"""Totals and their sums, across replicas and through a backup."""

import io
from contextlib import closing

import pytest

from betabucket_server.journal.stores import open_store
from betabucket_server.service.backups import backup
from betabucket_server.service.backups.backup_file import BackupFile
from tests.servers import START, LocalServer
from tests.upgrades.write_fixture import back_up

pytestmark = pytest.mark.one_client


def test_replicas_agree_on_totals_that_reach_each_out_of_order(replica, valkey_url):
    replicas = replica(valkey_url), replica(valkey_url)
    one, other = (each.client.create_bandit("shop", ["a"], goal="value") for each in replicas)
    ids = one.select_batch([None] * 2).ids
    other.update_batch(ids, 1, values=[200, 50], occurred_at=START + 2)
    replicas[1].live("shop").save_snapshot()
    assert one.update(ids[0], 1, value=120, occurred_at=START + 1) == "duplicate"
    assert one.update(ids[0], 1, value=80, occurred_at=START + 3) == "applied"
    for shop in (one, other, replica(valkey_url).client.bandit("shop")):
        assert shop.update(ids[0], 1, value=200, occurred_at=START + 2) == "duplicate"
        cells = shop.posteriors()
        assert (cells.values.sum(), cells.value_squares.sum()) == (130, 80**2 + 50**2)
        assert cells.mean_values == one.posteriors().mean_values


def test_a_backup_keeps_totals_and_values_that_wait(server, client, connect, tmp_path):
    shop = client.create_bandit("shop", ["a"], goal="value", attribution_window=60)
    shop.update(settled := shop.select().id, 1, value=100, occurred_at=START)
    server.advance(100)
    shop.update(shop.select().id, 1, value=7, occurred_at=START + 100)
    file = BackupFile(io.BytesIO(back_up(server.address)), "it")
    with closing(open_store(str(tmp_path / "copy"))) as store:
        backup.restore(file, backup.check(file, []), store)
    with LocalServer(tmp_path / "copy") as copy, connect(copy.address, timeout=30) as again:
        shop = again.bandit("shop")
        assert shop.posteriors().values.sum() == 100
        copy.advance(200)
        assert shop.update(settled, 1, value=100, occurred_at=START) == "duplicate"
        assert shop.update(settled, 1, value=40, occurred_at=START + 150) == "applied"
        assert shop.analysis().summary.total_value == 47
