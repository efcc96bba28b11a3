import os

import pytest

from tests.upgrades.release import NoHistory, released_tree
from tests.upgrades.released_replica import ReleasedReplica


@pytest.fixture(scope="session")
def release():
    try:
        return released_tree()
    except NoHistory as reason:
        if os.environ.get("BETABUCKET_REQUIRE_VALKEY"):
            pytest.fail(f"{reason}, since BETABUCKET_REQUIRE_VALKEY lets nothing be skipped")
        pytest.skip(str(reason))


@pytest.fixture
def released_replica(release, cleanup):
    def start(url, listen="127.0.0.1:0"):
        started = ReleasedReplica(release, url, listen)
        cleanup.callback(started.kill)
        return started

    return start
