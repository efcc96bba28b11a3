"""A wall clock that is wrong for a while changes nothing, and one that stays moved is followed."""

import numpy as np
import pytest

from betabucket import Client, Features, Hashed, Prior, Segments
from betabucket_server.model.settings import DAY
from betabucket_server.service.journaling.clock import PROBATION, CheckedClock
from tests.servers import LocalServer
from tests.service.calls import counts, shapes, states

YEAR = 365 * DAY
ERRORS = [YEAR, -YEAR, 40 * DAY, DAY, -DAY, 300, -300]


class Misled(LocalServer):
    """Its `clock` is the true time, and its wall clock is off by `error`."""

    error = 0.0

    def start(self):
        self.options["clock"] = CheckedClock(self.wall, self.timer, lambda pause: self.wait(pause))
        super().start()

    def timer(self):
        self.read_at = self.clock.time
        return self.read_at

    def wall(self):
        """As of the timer's reading, though the test may have moved the clock since."""
        return self.read_at + self.error

    def wait(self, seconds):
        self.clock.time += seconds

    def put_right(self, _=None):
        self.error = 0.0

    def step(self, error):
        self.error = error
        self.advance(0)


@pytest.fixture
def server(tmp_path):
    with Misled(tmp_path / "data") as running:
        yield running


def bandits_of_every_kind(client):
    ageing = {"update_horizon": 200, "max_arm_age": 900, "forget_after": 600}
    windowed = {"attribution_window": 60, "half_life": 500, "exploration_ratio": 0.8}
    return [
        client.create_bandit("plain", ["0"]),
        client.create_bandit("users", ["0"], Segments(), half_life=300, **ageing),
        client.create_bandit("pool", ["0"], Hashed(["f"], 4), graduate_after=40, **windowed),
        client.create_bandit("learned", ["0"], prior=Prior.learned(), **windowed, **ageing),
        client.create_bandit("rich", ["0"], Features(["f"]), silence="ignore", **windowed),
    ]


def play(folder, seed, misled):
    """Return all that callers were told, over the same traffic whether misled or not."""
    random, told = np.random.default_rng(seed), []
    with Misled(folder) as server, Client(server.address, timeout=30) as client:
        server.wait = server.put_right
        bandits = bandits_of_every_kind(client)
        ids = {bandit.name: [] for bandit in bandits}
        for turn in range(30):
            server.step(misled * random.choice([0, *ERRORS]))
            if turn % 10 == 7:
                server.restart()
            server.advance(int(random.choice([2, 30, 150])))
            arm, users = str(turn // 4), [f"user-{n}" for n in random.integers(40, size=5)]
            for bandit in bandits:
                contexts = users if isinstance(bandit.buckets, Segments) else {"f": users}
                bandit.add_arms([arm])
                ids[bandit.name] += bandit.select_batch(contexts, candidates=[arm], units=users).ids
                chosen = random.choice(ids[bandit.name][-25:], 5).tolist()
                told.append(bandit.update_batch(chosen, random.integers(2, size=5)).statuses)
                told.append(bandit.record(contexts, [arm] * 5, 2, 1, key=arm))
        server.put_right()
        server.advance(100)
        for bandit in bandits:
            told.append([(a.name, a.state, a.added_at, a.trials, a.pending) for a in bandit.arms()])
            told.append(repr(bandit.analysis().timeline))
            fixed_prior = bandit.name not in ("learned", "rich")
            for cell in bandit.posteriors():
                told.append((cell.bucket, cell.arm, cell.trials, cell.successes, cell.pending))
                told.append(fixed_prior and (round(cell.alpha, 6), round(cell.beta, 6)))
    return told


def test_a_clock_that_steps_forward_and_back_at_random_changes_nothing(tmp_path):
    right = play(tmp_path / "right", 1, misled=False)
    assert play(tmp_path / "wrong", 1, misled=True) == right
    statuses = {str(each) for told in right[:300:2] for each in told}
    assert statuses >= {"applied", "duplicate", "late"}


@pytest.fixture
def feed(client):
    feed = client.create_bandit("feed", ["a"], half_life=15 * DAY, max_arm_age=20 * DAY)
    feed.record([None], ["a"], 8, 8)
    return feed


@pytest.mark.one_client
def test_a_step_forward_is_followed_once_it_has_lasted(server, feed):
    server.step(30 * DAY)
    server.advance(PROBATION - 1)
    assert server.running.registry.clock.step == 30 * DAY
    assert (shapes(feed), states(feed)) == (pytest.approx((9, 1), 0.01), {"a": "active"})
    server.advance(1)
    assert (shapes(feed), states(feed)) == (pytest.approx((3, 1), 0.01), {"a": "graduated"})


@pytest.mark.one_client
def test_a_clock_that_was_behind_for_long_and_is_put_right_ages_nothing(server, client, feed):
    server.step(-YEAR)
    server.advance(PROBATION)
    assert client.create_bandit("new").info().created_at == server.clock() - YEAR
    decision = feed.select()
    server.step(0)
    server.advance(PROBATION)
    assert feed.update(decision.id, 1) == "applied"
    assert (shapes(feed), states(feed)) == (pytest.approx((10, 1), 0.01), {"a": "active"})


@pytest.mark.one_client
def test_a_server_that_was_off_for_a_month_has_aged_its_bandits_when_it_answers(server, feed):
    stopped_at = server.clock()
    server.restart(after=30 * DAY)
    assert server.clock() - stopped_at - 30 * DAY == pytest.approx(30, abs=1)
    assert (shapes(feed), states(feed)) == (pytest.approx((3, 1), 0.01), {"a": "graduated"})


@pytest.mark.parametrize(("error_at_first", "waited"), [(0, 6), (YEAR, 10)])
def test_a_lone_server_watches_the_clock_while_it_loads(error_at_first, waited):
    timer, error = 0.0, error_at_first

    def sleep(seconds):
        nonlocal timer
        timer += seconds

    clock = CheckedClock(lambda: DAY + timer + error, lambda: timer, sleep)
    timer, error = 4.0, 0
    clock.resume(lambda: 0.0, harmless=60, alone=True)
    assert clock.read() == pytest.approx((DAY + waited, waited), abs=0.2)


@pytest.mark.one_client
def test_an_ordinary_restart_does_not_wait(server, feed):
    stopped_at = server.clock()
    server.restart(after=3000)
    assert server.clock() == stopped_at + 3000


def test_a_replica_that_starts_with_a_wrong_clock_goes_by_those_that_run(valkey_url):
    with Misled(valkey_url) as right, Client(right.address, timeout=30) as client:
        feed = client.create_bandit("feed", ["a"], attribution_window=600, max_arm_age=DAY)

        class Wrong(Misled):
            error = YEAR

            def wait(self, seconds):
                self.clock.time = right.clock.time = right.clock.time + 10
                feed.select()

        with Wrong(valkey_url) as wrong, Client(wrong.address, timeout=30) as other:
            assert feed.update(other.bandit("feed").select().id, 1) == "applied"
            assert (counts(feed), states(feed)) == ((0, 0, 4), {"a": "active"})
            wrong.step(0)
            assert wrong.running.registry.clock.step == 0
