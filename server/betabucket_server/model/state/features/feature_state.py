"""What a bandit with `Features` keeps besides its counts: the estimator, and what feeds it."""

from collections.abc import Mapping, Sequence
from copy import copy

import numpy as np

from betabucket_server.model import limits
from betabucket_server.model.arrays.decay import weights_at
from betabucket_server.model.arrays.grid import Grid
from betabucket_server.model.arrays.types import Codes, Floats, Ints, Records
from betabucket_server.model.buckets import SEPARATOR, Features, text_codes
from betabucket_server.model.format.decisions import NONE
from betabucket_server.model.format.snapshots import FeatureSet, SavedFeatures, Snapshot
from betabucket_server.model.pausing import give_way
from betabucket_server.model.priors.features.codes import Layout
from betabucket_server.model.priors.features.estimator import Estimator
from betabucket_server.model.priors.features.traffic import is_common
from betabucket_server.model.state.arms import Arms
from betabucket_server.model.state.counts.cells import CellCounts
from betabucket_server.model.state.counts.planes import WEIGHED
from betabucket_server.model.state.counts.weighed_grid import Credits
from betabucket_server.model.state.counts.windows import Slice
from betabucket_server.model.state.decisions.ledger_bits import Gains
from betabucket_server.model.state.features.mixing import Mixer
from betabucket_server.model.state.features.restarting import misled_arms, swamped_arms
from betabucket_server.model.state.features.sets import FeatureSets
from betabucket_server.model.state.features.unlearning import unlearn
from betabucket_server.model.state.features.waiting import FIRST_CODE, Lessons, Waiting
from betabucket_server.model.state.revisions import Revisions

_RELEASES_IN_AN_UPDATE = 4  # of a streak that it has ended. Ticks do the rest.


class FeatureState:
    def __init__(
        self,
        snapshot: Snapshot,
        buckets: Features,
        arms: Arms,
        revisions: Revisions,
        cells: CellCounts,
    ) -> None:
        new = SavedFeatures([FeatureSet(0, buckets, tuple(range(len(buckets.columns))))])
        saved = snapshot.parts("features")[0] if snapshot.payloads else new
        self.sets, self.of_arms, self.texts = FeatureSets(saved.sets), saved.of_arms, saved.texts
        self.estimator = Estimator(
            {
                name: np.concatenate([first, *snapshot.parts(f"estimator-{name}").values()])
                for name, first in saved.estimator.items()
            }
        )

        def load(kind: str, listed: list[tuple[float, int, int]]) -> Waiting:
            slices = {}
            for i, (time, n, released_rows) in enumerate(listed):
                grid = snapshot.grid(f"{kind}-{i}", FIRST_CODE + len(saved.sets[n].slots))
                slices[time, n] = Slice(grid, released_rows)
            return Waiting(slices)

        self.waiting = load("waiting", saved.waiting)
        self.mixer = Mixer(saved.streak, load("kept", saved.kept_back))
        self._arms, self._revisions, self._undone = arms, revisions, saved.undone
        self._cells = cells

    def save(self) -> SavedFeatures:
        """A copy of all but the `grids`."""
        return SavedFeatures(
            list(self.sets.all),
            dict(self.of_arms),
            {slot: dict(by_code) for slot, by_code in self.texts.items()},
            self.estimator.save(),
            self.waiting.listed(),
            self.mixer.waiting.listed(),
            copy(self.mixer.streak),
            dict(self._undone),
        )

    def grids(self) -> dict[str, Grid]:
        """By their names in a snapshot."""
        return {
            f"{kind}-{i}": each.grid
            for kind, waiting in (("waiting", self.waiting), ("kept", self.mixer.waiting))
            for i, each in enumerate(waiting.slices.values())
        }

    @property
    def nbytes(self) -> int:
        return self.estimator.nbytes + sum(grid.nbytes for grid in self.grids().values())

    def change(self, buckets: Features) -> None:
        """Have these features from the current revision on."""
        before, self.sets = self.sets, self.sets.followed_by(buckets, self._revisions.current)
        dropped = [slot for slot in before.current.slots if slot not in self.sets.current.slots]
        self.estimator.drop_features(dropped)
        for slot in dropped:
            self.texts.pop(slot, None)

    def describe_arms(self, arms: Ints, features: Sequence[dict[str, str]]) -> None:
        codes = np.zeros((len(arms), limits.ARM_FEATURES), np.uint32)
        for row, (arm, own) in enumerate(zip(arms.tolist(), features, strict=True)):
            give_way()
            self.of_arms[arm] = own
            codes[row, : len(own)] = text_codes(list(map(SEPARATOR.join, own.items())))
        self.estimator.describe_arms(arms, codes)

    def forget_arms(self, arms: Ints) -> None:
        for arm in arms.tolist():
            self.of_arms.pop(arm, None)
        self.erase_effects(arms)

    def erase_effects(self, arms: Ints) -> None:
        """Forget what was learned of arms, but not their features."""
        self.estimator.forget_arms(arms)
        for arm in self._undone.keys() & arms.tolist():
            del self._undone[arm]
        if described := sorted(self.of_arms.keys() & arms.tolist()):
            self.describe_arms(np.array(described), [self.of_arms[arm] for arm in described])

    def unnamed(self, slot: int, texts: Sequence[str]) -> list[str]:
        """Return those of a feature's values that are common, and whose text is not stored."""
        codes, stored = text_codes(texts), self.texts.get(slot, {})
        common = np.flatnonzero(is_common(self.estimator, slot, codes)).tolist()
        return [texts[i] for i in common if int(codes[i]) not in stored]

    def name_values(self, texts_by_slot: Mapping[int, Sequence[str]]) -> None:
        """Store texts, and let go of those whose values are common no longer."""
        for slot in texts_by_slot.keys() & set(self.sets.current.slots):
            texts = [*self.texts.get(slot, {}).values(), *texts_by_slot[slot]]
            codes = text_codes(texts)
            common = np.flatnonzero(is_common(self.estimator, slot, codes)).tolist()
            self.texts[slot] = {int(codes[i]): texts[i] for i in common}

    def credit(self, decisions: Records, gains: Gains, codes: Codes, now: float) -> None:
        """Learn what the decisions gained, or keep it until their windows close."""
        gained = (decisions["arm"] != NONE) & ((gains.trials != 0) | (gains.successes != 0))
        sets = self.sets.numbers_at(decisions["revision"])
        for feature_set in np.unique(sets[gained]).tolist():
            rows = np.flatnonzero(gained & (sets == feature_set))
            # In the order in which they were decided, which unlike a caller's is blind to outcomes.
            rows = rows[np.argsort(decisions["serial"][rows], kind="stable")]
            own, width = decisions[rows], len(self.sets.all[feature_set].slots)
            arms = own["arm"].astype(np.int64)
            born = self._arms.table["born"][arms]
            trials, successes = gains.trials[rows], gains.successes[rows]
            times, weights = own["closes_at"], np.where(own["place"] > 0, own["weight"], 1.0)
            lessons = Lessons(arms, born, codes[rows, :width], trials, successes, times, weights)
            serials = (own["serial"] & np.uint64(2**63 - 1)).astype(np.int64)
            if (trials < 0).all():  # They were withdrawn or retracted.
                self._take_back(lessons, serials, feature_set, now)
                continue
            if (windowed := self._revisions.table["window"][own["revision"]] > 0).any():
                held = self.waiting.hold(lessons, serials, windowed, feature_set, now)
            else:
                held = self.mixer.hold(lessons, serials, feature_set, now)
            self._learn(lessons.only(~held) if held.any() else lessons, feature_set, now)
            if arrivals := int(np.count_nonzero(trials[held] > 0)):
                self._make_room(arrivals, now)
        for _ in range(_RELEASES_IN_AN_UPDATE):
            self._release(self.mixer, now)

    def _take_back(self, lessons: Lessons, serials: Ints, feature_set: int, now: float) -> None:
        kept = self.waiting.take_back(lessons, serials)
        learned = lessons.only(~(kept | self.mixer.waiting.take_back(lessons, serials)))
        swamped = swamped_arms(learned.arms, self._arms.table)
        is_swamped = np.isin(learned.arms, swamped)
        if len((rest := learned.only(~is_swamped)).arms):
            ages = self._revisions.ages(rest.times.clip(0, now))
            fading = weights_at(self._revisions.age(now), ages)
            unlearn(self.estimator, self.sets.layouts[feature_set], rest, fading, self._counts(now))
        if len(swamped):
            self._learn_afresh(swamped, now, lost=is_swamped.sum())

    def _counts(self, now: float) -> Floats:
        """The arms' exact trials and successes, with decay, as [2, arms]."""
        cells, counts = self._cells, np.zeros((2, len(self._arms.table)))
        row = cells.copy_decayed(
            cells.grid.rows_of(np.zeros(1, np.int64)), self._revisions.age(now)
        )
        counts[:, row.columns] = row.values[WEIGHED]
        return counts

    def record(self, credits: Credits, codes: Codes, revision: int, now: float) -> None:
        arms, born = credits.columns, self._arms.table["born"][credits.columns]
        counts = credits.trials, credits.successes
        lessons = Lessons(arms, born, codes, *counts, credits.times, np.ones(len(arms)))
        # A log that is sorted would teach the early estimates of one arm or one audience alone.
        shuffled = np.lexsort((np.random.PCG64(len(arms)).random_raw(len(arms)), credits.times))
        self._learn(lessons.only(shuffled), self.sets.number_at(revision), now)

    def unrecord(self, credits: Credits, now: float) -> None:
        """Take back recorded outcomes, once the cells have."""
        amounts = credits.columns.tolist(), credits.trials.tolist(), credits.successes.tolist()
        for arm, trials, successes in zip(*amounts, strict=True):
            earlier_trials, earlier_successes = self._undone.get(arm, (0.0, 0.0))
            self._undone[arm] = earlier_trials + trials, earlier_successes + successes
        if len(misled := misled_arms(self._undone, self._arms.table)):
            self._learn_afresh(misled, now)

    def _learn_afresh(self, misled: Ints, now: float, lost: float = 0) -> None:
        """Erase the effects of arms that have `lost` trials, and teach them their exact counts."""
        table = self._arms.table
        if 2 * table["trials"][misled].sum() + lost >= table["trials"].sum():
            # What the arms share, such as each value's effect, came mostly from these too.
            self.estimator, misled = Estimator(), np.flatnonzero(table["tag"])
            self.estimator.drop_features(self.sets.dropped_slots())
        self.erase_effects(misled)
        trials, successes = self._counts(now)
        if len(arms := misled[trials[misled] > 0]):
            no_codes = np.zeros((len(arms), 0), np.uint32)
            ages = np.full(len(arms), self._revisions.age(now))
            self.estimator.learn(
                Layout((), ()), no_codes, arms, trials[arms], successes[arms], ages
            )

    def next_release(self) -> float:
        return min(self.waiting.next_release(), self.mixer.next_release())

    def settle(self, now: float) -> None:
        """Learn some of the decisions that need wait no longer."""
        self._release(self.waiting, now)
        self._release(self.mixer, now)

    def _make_room(self, arrivals: int, now: float) -> None:
        """Past the bound, release as many decisions as came, since traffic can outrun the ticks."""
        while arrivals > 0 and self.waiting.is_overfull:
            arrivals -= self._release(self.waiting, now)
        while arrivals > 0 and self.mixer.waiting.is_overfull:
            arrivals -= self._release(self.mixer, now)

    def _release(self, source: Waiting | Mixer, now: float) -> int:
        """Learn some decisions if any are due, and return how many."""
        if source.next_release() > now:
            return 0
        lessons, feature_set = source.release()
        arms = self._arms.table[lessons.arms]
        same = (arms["born"] == lessons.born) & (arms["tag"] != 0)
        self._learn(lessons.only(same & (lessons.trials > 0)), feature_set, now)
        return len(arms)

    def _learn(self, lessons: Lessons, feature_set: int, now: float) -> None:
        if len(lessons.arms):
            layout = self.sets.layouts[feature_set]
            ages = self._revisions.ages(lessons.times.clip(0, now))
            self.estimator.learn(
                layout,
                lessons.codes,
                lessons.arms,
                lessons.trials,
                lessons.successes,
                ages,
                lessons.weights,
            )
