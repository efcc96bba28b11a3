"""Whether each warning's advice helps, and whether healthy bandits are left in peace.

python -m benchmarks.advice [--runs N]
"""

import argparse
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np

from benchmarks.advice_worlds import FAULTY, HEALTHY, HOUR, Remedy, World
from betabucket import Analysis, Client, Segments
from betabucket.analysis import Finding
from tests.servers import LocalServer

BEFORE, AFTER = 12, 36  # periods, around the look at which the advice is followed or not


class Site:
    """One world's visitors and its caller, on a real server whose clock it moves."""

    def __init__(self, server: LocalServer, client: Client, world: World, seed: int) -> None:
        self._server, self._client, self.world = server, client, world
        self._random = np.random.default_rng(seed)
        self._rates = world.rates(self._random)
        self._due: dict[int, tuple[np.ndarray, np.ndarray]] = {}  # ids and rewards, by period
        self._period = 0
        self._create("first")

    def _create(self, name: str) -> None:
        self.bandit = self._client.create_bandit(name, **self.world.settings)
        arms = [str(arm) for arm in range(self._rates.shape[1])]
        self._latecomers = [arms.pop()] if self.world.last_arm_joins_at else []
        self.bandit.add_arms(arms, prior=self.world.arm_prior)

    def follow(self, remedy: Remedy, finding: Finding) -> None:
        before, self.world = self.world.settings, remedy(self.world, finding)
        changes = {
            name: new for name, new in self.world.settings.items() if new != before.get(name)
        }
        if "buckets" in changes:
            self._create("second")
        elif changes:
            self.bandit.configure(**changes)

    def play(self, periods: int) -> float:
        """Return the clicks that the decisions were expected to get."""
        clicks = 0.0
        for _ in range(periods):
            if self._latecomers and self._period == self.world.last_arm_joins_at:
                self.bandit.add_arms(self._latecomers)
            if not (self.world.closed_at_night and self._period % 24 >= 14):
                clicks += self._decide()
            if self._period in self._due:
                ids, rewards = self._due.pop(self._period)
                self.bandit.update_batch(ids.tolist(), rewards)
            self._server.advance(HOUR)
            self._period += 1
        return clicks

    def _decide(self) -> float:
        world, random, (audiences, arms) = self.world, self._random, self._rates.shape
        visitors = random.choice(audiences, world.decisions, p=world.shares)
        by_segment = isinstance(self.bandit.buckets, Segments)
        batch = self.bandit.select_batch(visitors if by_segment else {"audience": visitors})
        explored = np.array(batch.explored)
        shown = np.where(
            explored, [int(arm or 0) for arm in batch.arms], random.choice(arms, len(visitors))
        )
        rates = self._rates[visitors, shown] * world.base(self._period)
        clicked = random.random(len(rates)) < rates
        sends_rewards = world.sends_rewards and self._period < world.stops_rewards_at
        sent = np.where(clicked, sends_rewards, world.sends_misses)
        sent &= explored | world.sends_for_control
        ids = np.array(batch.ids)
        ids = np.where(random.random(len(ids)) < world.spoils_ids, ids.astype("U20"), ids)
        self._due[self._period + world.delay] = ids[sent], clicked[sent]
        return float(rates.sum())


@contextmanager
def site_of(world: World, seed: int) -> Iterator[Site]:
    with (
        TemporaryDirectory() as folder,
        LocalServer(folder, seed=seed) as server,
        Client(server.address, timeout=120) as client,
    ):
        yield Site(server, client, world, seed)


def warnings(analysis: Analysis) -> dict[str, Finding]:
    return {each.code: each for each in analysis.findings if each.warning}


class Outcome(NamedTuple):
    warned: bool
    clicks: float  # after the look
    lift_known: bool  # for the time after the look


def run(world: World, code: str, remedy: Remedy | None, seed: int) -> Outcome:
    with site_of(world, seed) as site:
        site.play(BEFORE)
        analysis = site.bandit.analysis(busiest=1)
        if (finding := warnings(analysis).get(code)) and remedy:
            site.follow(remedy, finding)
        clicks, lift = site.play(AFTER), None
        if analysis.summary.lift:
            lift = site.bandit.analysis(since=analysis.summary.made_at + HOUR).summary.lift
        return Outcome(bool(finding), clicks, lift is not None and lift.lift is not None)


def false_alarms(world: World, seed: int, looks: int = 6) -> set[str]:
    """The warnings at any look, of which there is one every eight periods after the first."""
    with site_of(world, seed) as site:
        found: set[str] = set()
        for look in range(looks):
            site.play(8 if look else BEFORE)
            found |= warnings(site.bandit.analysis(busiest=1)).keys()
        return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3)
    seeds = range(100, 100 + parser.parse_args().runs)  # The warnings were tuned on lower ones.
    print("| world | warning | raised | advice followed | outcome |\n|" + " --- |" * 5)
    for name, (world, code, remedies) in FAULTY.items():
        ignored = np.array([run(world, code, None, seed) for seed in seeds])
        for advice, remedy in remedies.items():
            followed = np.array([run(world, code, remedy, seed) for seed in seeds])
            (warned, clicks, lifts), (_, before, lifts_before) = followed.sum(0), ignored.sum(0)
            worst = (followed[:, 1] / ignored[:, 1]).min() - 1
            outcome = f"{clicks / before - 1:+.0%} clicks; at worst {worst:+.0%}"
            if "exploration_ratio" in world.settings:
                outcome = f"lift is measured in {lifts:.0f} runs, up from {lifts_before:.0f}"
            print(f"| {name} | `{code}` | {warned:.0f} of {len(seeds)} | {advice} | {outcome} |")
    for name, world in HEALTHY.items():
        alarms = Counter(code for seed in seeds for code in false_alarms(world, seed))
        raised = ", ".join(f"`{code}` in {count}" for code, count in alarms.items())
        print(f"| healthy: {name} | | {raised or 'none'} | | |")


if __name__ == "__main__":
    main()
