"""Lists count alike on every replica for as long as a server of the last release might run."""

from betabucket_server.service.deciding import first_list
from tests.valkey_servers import wait_until


def id_length(bandit):
    return len(bandit.select_top(None, 2).ids[0])


def failures(bandit):
    return sum(row.beta - 1 for row in bandit.posteriors())


def test_weighing_waits_for_old_servers_and_for_an_old_bandits_owner(
    released_replica, replica, valkey_url, valkey_server, monkeypatch
):
    monkeypatch.setattr(first_list, "_BETWEEN_TRIES", 0.5)
    old, new = released_replica(valkey_url), replica(valkey_url)
    old.client.create_bandit("older", ["a", "b"])
    older, newer = new.client.bandit("older"), new.client.create_bandit("newer", ["a", "b"])
    for bandit in (older, newer):
        there = old.client.bandit(bandit.name)
        there.update_batch(bandit.select_top(None, 2).ids, 0)
        assert failures(bandit) == failures(there) == 2
    earlier = old.client.bandit("older").select_top(None, 2).ids

    old.stop()
    wait_until(lambda: id_length(newer) == 51)
    assert id_length(older) == 40
    assert valkey_server.client.hget("betabucket:{older}:state", "format") == b"1"
    older.configure(position_weights="learned")
    older.update_batch([*earlier, *older.select_top(None, 2).ids], 0)
    assert failures(older) == 2 + 2 + 1.5
