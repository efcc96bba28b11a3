"""What viewers cost the server, on a clock that the test moves."""

from contextlib import closing
from datetime import timedelta

import pytest

from betabucket import UnavailableError
from betabucket_cli.connection import Connection
from betabucket_cli.dashboard import figures
from betabucket_cli.dashboard.health import Health, HealthChecks
from betabucket_cli.dashboard.schedule import Subject
from betabucket_cli.dashboard.watcher import Watcher
from tests.replicas import eventually
from tests.servers import Clock

COSTS = {"large": 4.0, "small": 0.01}  # seconds
LARGE, SMALL = Subject("large"), Subject("small")


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def analysed(monkeypatch, clock):
    """The bandits that have been analysed, in order. Each takes its cost on the clock."""
    names = []

    def read(client, subject):
        names.append(subject.bandit)
        clock.time += COSTS[subject.bandit]
        return {subject: {"number": len(names)}}

    monkeypatch.setattr(figures, "read", read)
    return names


@pytest.fixture
def watcher(server, client, clock):
    for name in COSTS:
        client.create_bandit(name, ["a"])
    with closing(Watcher(Connection(server.address, timeout=30), clock)) as watching:
        yield watching


def watch(watcher, clock, seconds, pages=(), and_the_list=False):
    end = clock.time + seconds
    while clock.time < end:
        for page in pages:
            watcher.bandit(page)
        if and_the_list:
            watcher.bandits()
        if not watcher.read_next():
            clock.time += 1


def test_ten_viewers_share_an_analysis_that_rests_for_twelve_times_its_cost(
    watcher, clock, analysed
):
    watch(watcher, clock, 3 * (4 + 48), [LARGE] * 10)
    assert analysed == ["large"] * 3


def test_all_views_share_one_budget_in_which_a_small_bandit_stays_fresh(watcher, clock, analysed):
    pages = [LARGE, LARGE._replace(last=timedelta(hours=1)), SMALL]
    watch(watcher, clock, 20, pages, and_the_list=True)  # Each is read at once, the first time.
    analysed.clear()
    watch(watcher, clock, 400, pages, and_the_list=True)
    assert sum(COSTS[name] for name in analysed) < 400 / 13
    assert analysed.count("large") >= 4
    assert analysed.count("small") > 300


def test_what_nobody_watches_is_not_read_and_in_time_is_forgotten(watcher, clock, analysed):
    assert not watcher.check_health()
    watch(watcher, clock, 1, [SMALL])
    clock.time += 10
    assert not watcher.check_health()
    watch(watcher, clock, 60)
    assert analysed == ["small"]
    assert watcher.bandit(SMALL)["age"] == pytest.approx(71)
    watch(watcher, clock, 700)
    assert watcher.bandit(SMALL)["figures"] is None


def test_figures_are_sent_only_to_a_viewer_who_lacks_them(watcher, clock, analysed):
    watch(watcher, clock, 1, [SMALL])
    held = watcher.bandit(SMALL)["version"]
    assert watcher.bandit(SMALL, held)["figures"] is None
    watch(watcher, clock, 2, [SMALL])
    assert watcher.bandit(SMALL, held)["figures"] == {"number": 2}


@pytest.mark.parametrize("fails", [False, True])
def test_waiting_out_an_outage_is_not_taken_for_cost(server, watcher, clock, monkeypatch, fails):
    def turn_ready(ready):
        server.running.health.ready = ready
        clock.time += 60
        watcher.bandit(SMALL)
        assert watcher.check_health()

    def read_through_an_outage(client, subject):
        turn_ready(False)
        if fails:
            raise UnavailableError("no answer")
        clock.time += 60  # It gets through before a health check sees that the server is back.
        return {subject: "late"}

    turn_ready(True)
    with monkeypatch.context() as patch:
        patch.setattr(figures, "read", read_through_an_outage)
        assert watcher.read_next()
    assert watcher.bandit(SMALL)["error"] == ("no answer" if fails else None)
    turn_ready(True)
    assert watcher.read_next()
    assert watcher.bandit(SMALL)["error"] is None


def test_each_server_has_its_own_health(server, tmp_path):
    with type(server)(tmp_path / "other") as other:
        checks = HealthChecks(Connection(f"{server.address},{other.address}", timeout=30))
        assert set(checks.check().values()) == {Health.SERVING}
    server.running.health._store_is_up = lambda: False
    with closing(checks):
        ailing = {server.address: Health.NO_WRITES, other.address: Health.DOWN}
        eventually(lambda: checks.check() == ailing)
