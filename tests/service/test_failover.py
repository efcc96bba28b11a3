"""What callers are told while Valkey's replica is away, and what a failover then leaves."""

import numpy as np
import pytest

from betabucket import UpdateStatus
from betabucket_server.journal.contract import Unreplicated
from betabucket_server.model.buckets import Segments
from betabucket_server.model.settings import Settings
from betabucket_server.service import creating, managing
from betabucket_server.service.columns import Contexts
from betabucket_server.service.learning import updating
from tests.faults.proxy import Proxy
from tests.replicas import eventually, totals
from tests.valkey_groups import ValkeyGroup, cut_off, follow
from tests.valkey_servers import require_valkey, wait_until

WRITES = {
    "update": lambda server, id: updating.update(server.live(), [id], np.ones(1)),
    "record": lambda server, _: updating.record(
        server.live(), Contexts(1, ["known"]), ["a"], (np.ones(1), np.ones(1)), "key"
    ),
    "add_arms": lambda server, _: managing.add_arms(server.live(), ["b"]),
    "create": lambda server, _: creating.create(
        server.server.registry, "new", [], Segments(), Settings()
    ),
}


@pytest.mark.parametrize("write", WRITES)
def test_no_answer_rests_on_a_write_that_the_replica_lacks(replica, cleanup, tmp_path, write):
    require_valkey()
    old, new = cleanup.enter_context(ValkeyGroup(tmp_path)).servers
    endpoint = cleanup.enter_context(Proxy(old.port))
    url = f"valkey://{endpoint.address}"
    servers = [replica(url), replica(url)]
    feed = servers[0].client.create_bandit("feed", ["a"])
    rewarded, waiting = (eventually(lambda: feed.select("known").id) for _ in range(2))
    feed.update(rewarded, 1)
    assert totals(servers[1].client.bandit("feed")) == (1, 1)

    cut_off(new, old)
    with pytest.raises(Unreplicated):  # It reaches the primary.
        WRITES[write](servers[0], waiting)
    servers.append(replica(url))  # which loads it
    for server in servers:
        with pytest.raises(Unreplicated):
            WRITES[write](server, waiting)
        served = server.client.bandit("feed").select_batch(["known", "new"])
        assert served.arms[0] is not None
        assert [id is None for id in served.ids] == [False, True]

    old.kill()
    new.client.replicaof("NO", "ONE")
    endpoint.lead_to(new.port)
    old.start()
    follow(old, new)
    for server in servers:
        feed = server.client.bandit("feed")
        assert feed.update(rewarded, 1) == UpdateStatus.DUPLICATE
        assert totals(feed) == (1, 1)
        assert [arm.name for arm in feed.arms()] == ["a"]
        wait_until(lambda server=server: len(server.server.registry.loaded()) == 1)
        assert server.client.list_bandits() == ["feed"]
