"""How often `evaluate` answers from a real server's log, and how often its interval is right."""

import argparse
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from betabucket import Bandit, Client, Features, Segments
from betabucket_cli.evaluate import Evaluation, evaluate
from betabucket_server.journal.stores import open_store
from betabucket_server.rpc.server import Server
from betabucket_server.service.decision_log.log import DecisionLog

BATCH = 400


class World:
    """Drawn at random: 1 to 10 audiences, 2 to 8 arms, and arms from equal to far apart."""

    def __init__(self, seed: int) -> None:
        self.random = random = np.random.default_rng(seed)
        audiences, arms = random.choice([1, 3, 10]), random.choice([2, 4, 8])
        base, spread = random.choice([0.02, 0.08, 0.25]), random.choice([0, 0.2, 0.6])
        effects = random.normal(size=arms) + random.normal(size=(audiences, arms))
        self.rates = np.minimum(base * np.exp(spread * effects / 2**0.5), 0.9)
        self.arms = np.array([str(arm) for arm in range(arms)])
        self.has_features = seed % 4 == 3

    def contexts(self, audiences: np.ndarray) -> list:
        return [{"audience": n} if self.has_features else n for n in audiences.tolist()]

    def play(self, client: Client, name: str, decisions: int, control: float) -> Bandit:
        """The control group is shown an arm at random, which is assigned with its probability."""
        buckets = Features(["audience"]) if self.has_features else Segments()
        bandit = client.create_bandit(name, self.arms, buckets, exploration_ratio=1 - control)
        for _ in range(decisions // BATCH):
            audiences = self.random.integers(len(self.rates), size=BATCH)
            batch = bandit.select_batch(self.contexts(audiences))
            held = ~np.array(batch.explored)
            shown = np.array([int(arm or 0) for arm in batch.arms])
            shown[held] = self.random.integers(len(self.arms), size=held.sum())
            rewards = self.random.random(BATCH) < self.rates[audiences, shown]
            bandit.update_batch(batch.ids, rewards)
            if held.any():
                assigned = bandit.assign_batch(
                    self.contexts(audiences[held]),
                    self.arms[shown[held]],
                    probabilities=1 / len(self.arms),
                )
                bandit.update_batch(assigned.ids, rewards[held])
        return bandit

    def truths(self, bandit: Bandit) -> Iterator[tuple[str, str | Bandit, float]]:
        """Each policy's label, itself, and what it earns."""
        means = self.rates.mean(axis=0)
        yield "uniform", "uniform", means.mean()
        yield "the best arm", f"arm:{means.argmax()}", means.max()
        yield "the worst arm", f"arm:{means.argmin()}", means.min()
        earned = []
        contexts = self.contexts(np.arange(len(self.rates)))
        for context, rates in zip(contexts, self.rates, strict=True):
            cells = bandit.posteriors(context)
            draws = self.random.beta(cells.alphas, cells.betas, (5000, len(cells)))
            earned.append(rates[np.array(cells.arms, int)[draws.argmax(axis=1)]].mean())
        yield "the bandit itself", bandit, np.mean(earned)


def evaluations(
    seeds: range, decisions: int, control: float
) -> Iterator[tuple[str, Evaluation, float]]:
    with TemporaryDirectory() as folder:
        log = DecisionLog(logged := Path(folder, "log"))
        server = Server(open_store(f"{folder}/data"), "127.0.0.1:0", seed=1, decision_log=log)
        try:
            with Client(server.address, timeout=120) as client:
                for seed in seeds:
                    world = World(seed)
                    bandit = world.play(client, f"run{seed}", decisions, control)
                    log.flush()
                    for label, policy, truth in world.truths(bandit):
                        yield label, evaluate(logged, policy, bandit=bandit.name), truth
                    client.delete_bandit(bandit.name)
        finally:
            server.stop(grace=0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--decisions", type=int, default=10_000)
    parser.add_argument("--control", type=float, nargs="+", default=[0, 0.02, 0.1, 0.3])
    given = parser.parse_args()
    print("control | policy | answered | of those, covered: SNIPS, IPS, DR | median width ÷ truth")
    for control in given.control:
        answers = defaultdict(list)
        for label, found, truth in evaluations(range(given.runs), given.decisions, control):
            covered = [each.low <= truth <= each.high for each in found.estimators.values()]
            width = (found.high - found.low) / truth
            answers[label] += [] if found.cannot_answer else [(*covered, width)]
        for label, rows in answers.items():
            *covered, widths = np.reshape(rows, (-1, 4)).T
            shares = ", ".join(f"{each.mean():.1%}" for each in covered)
            figures = f"{len(rows)} of {given.runs} | {shares} | {np.median(widths):.2f}"
            print(f"{control:.0%} | {label} | {figures}", flush=True)


if __name__ == "__main__":
    main()
