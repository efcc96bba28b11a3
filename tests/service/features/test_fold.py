"""Random calls on a bandit with Features, whose estimator must be told each outcome once."""

from contextlib import nullcontext

import numpy as np
import pytest

from betabucket_server.model.arrays.types import NO_FLOATS, NO_INTS
from betabucket_server.model.buckets import Features
from betabucket_server.model.format import codec, events
from betabucket_server.model.settings import DAY, Settings
from betabucket_server.model.state import saving
from betabucket_server.model.state.features import feature_state, unlearning, waiting
from betabucket_server.service import managing
from betabucket_server.service.columns import Contexts
from betabucket_server.service.deciding import exposures, selecting
from betabucket_server.service.deciding.batch import Batch
from betabucket_server.service.learning import updating
from betabucket_server.service.naming.storing import Namer
from betabucket_server.service.unstored import unstored_bandit
from tests.servers import Clock, state_of

ARMS = ["a", "b", "c", "d"]
SETTINGS = {
    "attribution_window": [None, None, 5.0, 60.0],
    "silence": ["failure", "ignore"],
    "half_life": [None, 30.0],
    "exploration_ratio": [1.0, 0.7],
}


def stored(bandit):
    return saving.capture(bandit).parts


class Run:
    """`replica` folds the same events, and is often made again from a snapshot of itself."""

    def __init__(self, seed):
        self.random, self.clock = np.random.default_rng(seed), Clock()
        features, settings = Features(("f", "g"), ("h",)), Settings(attribution_window=60.0)
        self.live = unstored_bandit(ARMS, features, settings, self.clock, self.random)
        self.bandit = state_of(self.live)
        self.replica, self.unread = saving.load(stored(self.bandit)), []
        self.ids, self.requests = [], 0
        self.taught = np.zeros((2, len(ARMS)))  # trials and successes, by the arm's number
        estimator, commit = self.bandit.features.estimator, self.live.commit
        learn = estimator.learn

        def commit_and_note(event, numbered_by=None):
            self.unread.append(codec.encode(event, 2))
            return commit(event, numbered_by)

        def learn_and_note(layout, codes, arms, trials, successes, *rest):
            self.taught += [np.bincount(arms, each, len(ARMS)) for each in (trials, successes)]
            learn(layout, codes, arms, trials, successes, *rest)

        self.live.commit, estimator.learn = commit_and_note, learn_and_note

    def one_of(self, choices):
        return choices[self.random.integers(len(choices))]

    def contexts(self):
        rows, buckets = self.one_of([1, 7, 300]), self.live.buckets
        texts = {name: self.random.choice(["", "x", "y"], rows).tolist() for name in buckets.names}
        odd = [np.nan, 0, 1, 2.5, -3e38, 3e38]
        numbers = {name: self.random.choice(odd, rows) for name in buckets.numbers}
        return Contexts(rows, features=texts, numbers=numbers)

    def select(self):
        self.requests += 1
        batch = Batch(self.contexts(), request_id=str(self.requests))
        self.ids.append(
            selecting.select(self.live, batch, top=self.one_of([None, 2])).selection.ids
        )

    def update(self):
        ids = self.one_of(self.ids[-4:])
        ids = ids[self.random.integers(len(ids), size=len(ids))]
        rewards = self.random.choice(self.one_of([[0.0], [0.0], [1.0], [0, 0, 0.5, 1]]), len(ids))
        long_ago = np.full(len(ids), self.clock.time - 100)
        updating.report(self.live, ids, rewards, self.one_of([NO_FLOATS, long_ago]))

    def withdraw(self):
        request = str(self.requests + self.one_of([-2, -1, 0, 1]))
        exposures.withdraw(self.live, [(request, self.one_of([[], [0, 3]]))])

    def retract(self):
        ids = self.one_of(self.ids[-4:])[::3]
        self.live.commit(events.Retracted(self.live.now(), ids))

    def unlearn_and_note(self, estimator, layout, lessons, *rest):
        unlearning.unlearn(estimator, layout, lessons, *rest)
        if estimator is self.bandit.features.estimator:
            amounts = lessons.trials, lessons.successes
            self.taught += [np.bincount(lessons.arms, each, len(ARMS)) for each in amounts]

    def record(self):
        contexts = self.contexts()
        trials = self.random.choice([0.0, 1, 50], contexts.rows)
        arms, key = self.random.choice(ARMS, contexts.rows).tolist(), str(self.bandit.now.sequence)
        for _ in range(2):
            updating.record(self.live, contexts, arms, (trials, trials / 4), key)

    def configure(self):
        changes = {name: self.one_of(values) for name, values in SETTINGS.items()}
        if changes["attribution_window"] is None:
            changes["silence"] = Settings().silence
        managing.configure(self.live, list(changes), Settings(**changes))

    def change_features(self):
        kept = self.random.permutation(list("fghi"))[: self.random.integers(1, 5)].tolist()
        named = self.random.integers(len(kept) + 1)
        buckets = Features.declare(kept[:named], kept[named:])
        managing.configure(self.live, [], Settings(), buckets=buckets)

    def replace_an_arm(self):
        arm = self.one_of(ARMS)
        managing.forget_arms(self.live, [arm])
        self.taught[:, ARMS.index(arm)] = 0
        managing.add_arms(self.live, [arm], features={"topic": [self.one_of(["", "p", "q"])]})

    def wait(self):
        """With one tick at most, so that some windows are left half closed."""
        self.clock.time += self.one_of([0.1, 3, 31])
        self.live.tick_if_due()
        Namer().name_common_values(self.live)

    def restart_the_replica(self):
        """From a snapshot that was copied while the events that follow it were being folded."""
        unread, self.unread = self.unread, []
        before, after = np.split(np.array(unread, object), [self.random.integers(len(unread) + 1)])
        self.fold(before)
        copying = saving.Copying(self.replica)
        self.fold(after)
        self.replica = saving.load(copying.finish(nullcontext()).parts)
        self.fold(after)

    def fold(self, payloads):
        for payload in payloads:
            self.replica.apply(codec.decode_event(payload))


@pytest.mark.parametrize(("seed", "room"), [(0, waiting.MOST_NUMBERS), (1, 3000)])
def test_each_outcome_is_learned_once_and_snapshots_change_nothing(seed, room, monkeypatch):
    monkeypatch.setattr(waiting, "MOST_NUMBERS", room)
    monkeypatch.setattr(waiting, "_NUMBERS_PER_RELEASE", 500)
    run = Run(seed)
    monkeypatch.setattr(feature_state, "unlearn", run.unlearn_and_note)
    monkeypatch.setattr(feature_state, "swamped_arms", lambda *_: NO_INTS)  # None starts again.
    steps = [run.select, run.update, run.wait] * 3 + [run.restart_the_replica] * 2 + [run.retract]
    steps += [run.withdraw, run.record, run.configure, run.change_features, run.replace_an_arm]
    run.select()
    for _ in range(200):
        run.one_of(steps)()
    run.clock.time += DAY
    while run.live.tick_if_due():
        pass
    run.fold(run.unread)

    arms = run.bandit.arms.table[: len(ARMS)]
    assert arms["trials"].sum() > 0
    assert run.taught == pytest.approx(np.array([arms["trials"], arms["successes"]]))
    ours, theirs = run.bandit.features, run.replica.features
    np.testing.assert_equal(theirs.estimator.save(), ours.estimator.save())
    assert (theirs.texts, theirs.of_arms) == (ours.texts, ours.of_arms)
    assert not ours.grids()


def test_waiting_decisions_keep_to_their_bound_when_ticks_fall_behind(monkeypatch):
    monkeypatch.setattr(waiting, "MOST_NUMBERS", 10_000)
    run = Run(0)
    for _ in range(50):
        run.clock.time += 1
        selecting.select(run.live, Batch(Contexts(300)))
        slices = run.bandit.features.waiting.slices.values()
        assert sum(each.grid.size * len(each.grid.values) for each in slices) <= 10_000
    assert 10_000 < run.taught[0].sum() < 50 * 300
