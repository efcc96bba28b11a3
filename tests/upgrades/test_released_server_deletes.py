"""The last release leaves no trace of a delete in the store, which must not look like a loss."""

from tests.replicas import totals
from tests.valkey_servers import wait_until


def test_its_deletes_are_deletes_and_a_flush_is_still_a_loss(
    released_replica, replica, valkey_url, valkey_server
):
    old, new = released_replica(valkey_url), replica(valkey_url, survey_interval=0.05)
    for name in ("deleted", "made-anew", "flushed"):
        bandit = old.client.create_bandit(name, ["a"])
        bandit.update(bandit.select().id, 1)
        assert totals(new.client.bandit(name)) == (1, 1)

    old.client.delete_bandit("deleted")
    old.client.delete_bandit("made-anew")
    old.client.create_bandit("made-anew", ["b"])
    wait_until(lambda: new.client.bandit("made-anew").select().arm == "b")
    wait_until(lambda: new.client.list_bandits() == ["flushed", "made-anew"])
    assert totals(new.client.bandit("flushed")) == (1, 1)

    valkey_server.clear()
    wait_until(lambda: "flushed" in new.server.registry.lost())
