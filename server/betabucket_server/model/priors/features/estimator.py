"""The estimator as the rest of the model sees it."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from betabucket_server.model.arrays.decay import weight_at
from betabucket_server.model.arrays.types import NO_INTS, Codes, Floats, Int32s, Ints, grown
from betabucket_server.model.pausing import give_way
from betabucket_server.model.priors.features import search
from betabucket_server.model.priors.features.codes import MISSING, Layout, mixed
from betabucket_server.model.priors.features.company import COUNTERS
from betabucket_server.model.priors.features.contexts import ABSENT, new_context
from betabucket_server.model.priors.features.cuts import recut
from betabucket_server.model.priors.features.learning import (
    TOUCHED,
    Outcomes,
    Sketches,
    fade,
    learn_rows,
    most_cells,
    refit_is_due,
)
from betabucket_server.model.priors.features.pool import HELD, NONE
from betabucket_server.model.priors.features.predicting import (
    OPTIMISM,
    Beliefs,
    new_scratch,
    stage_rows,
)
from betabucket_server.model.priors.features.rows import clear_cells, drop_rows, rows_of
from betabucket_server.model.priors.features.storage import (
    MOST_BLOCKS,
    MOST_ROWS,
    Saved,
    extended,
    load_effects,
    no_effects,
    save_effects,
    with_arms,
    with_room,
)
from betabucket_server.model.priors.features.tables import (
    BY_ARM,
    COARSE,
    COARSE_BINS,
    FINE,
    FINE_BINS,
    FIRST_TAG,
    JOINT,
    NAMED,
    ROOT,
    SAMPLE,
    SHARED,
    SLOPE,
    UNUSED,
    WHOLE,
    involving,
)
from betabucket_server.model.priors.features.variances import (
    BASE_VARIANCE,
    Hyperpriors,
    assumed_priors,
    refit,
)
from betabucket_server.model.priors.features.weighing import POINTS

SIGHTING_PLACES = 1 << 16
TERM_ROWS, TERM_BLOCKS = 1 << 15, 1 << 17  # the most that one term keeps
TRIAL_BLOCKS = 1 << 12  # and one that is switched off
TERMS_PER_STEP = 16_384  # summed over the rows that are learned between two pauses
SPARE_TAGS = 4096  # that no arm has now, and are remembered


class Estimator:
    def __init__(self, saved: Mapping[str, NDArray[Any]] | None = None) -> None:
        """Start from nothing, or from what `save` returned."""
        assumed = assumed_priors()
        state = saved or no_effects() | {
            "sightings": np.zeros(SIGHTING_PLACES, np.uint32),
            "samples": np.empty((0, SAMPLE), np.uint32),
            "company": np.zeros(COUNTERS),
            "likelihoods": np.empty((0, 3, POINTS)),
            "learned": assumed,
            "dropped": NO_INTS,
            "tag_codes": np.empty(0, np.uint32),
            "tag_uses": NO_INTS,
        }
        self.effects = load_effects(state)
        self.sketches = Sketches(*(state[name].copy() for name in Sketches._fields))
        self._priors = Hyperpriors(state["likelihoods"].copy(), assumed, state["learned"].copy())
        self._dropped = set(state["dropped"].tolist())
        self._tag_codes, self._tag_uses = state["tag_codes"].copy(), state["tag_uses"].copy()
        self._columns: dict[Layout, Int32s] = {}
        if not saved:
            root = self._add_term(ROOT, ())
            self.effects.terms["variances"][root, [SHARED, BY_ARM]] = BASE_VARIANCE, 0.5
        self._list_terms()

    def save(self) -> Saved:
        return (
            save_effects(self.effects)
            | {name: array.copy() for name, array in self.sketches._asdict().items()}
            | {
                "likelihoods": self._priors.likelihoods.copy(),
                "learned": self._priors.learned.copy(),
                "dropped": np.array(sorted(self._dropped), np.int64),
                "tag_codes": self._tag_codes.copy(),
                "tag_uses": self._tag_uses.copy(),
            }
        )

    @property
    def nbytes(self) -> int:
        effects = self.effects
        parts = [*effects, *effects.row_pool, *effects.block_pool, *self.sketches, *self._priors]
        return sum(part.nbytes for part in parts if isinstance(part, np.ndarray))

    # Choosing

    def beliefs(self, layout: Layout, age: float) -> Beliefs:
        """Return what `predicting.stage` needs for rows of this layout."""
        fading = weight_at(age, min(float(self.effects.clock["age"][0]), age))
        scratch = new_scratch(self.columns(layout), len(self._switched_on), len(self._tag_codes))
        return Beliefs(self.effects, self._switched_on, fading, OPTIMISM, scratch)

    def shapes(self, layout: Layout, codes: Codes, arms: Ints, age: float) -> tuple[Floats, Floats]:
        """Return the α and β that are drawn from, each [rows, arms]."""
        return stage_rows(_own(codes, np.uint32), _own(arms, np.int32), self.beliefs(layout, age))

    def columns(self, layout: Layout) -> Int32s:
        """Return each feature's column in the layout, or ABSENT."""
        if layout not in self._columns:
            places = {slot: column for column, slot in enumerate(layout.slots)}
            slots = self.effects.features["slot"].tolist()
            self._columns[layout] = np.array([places.get(s, ABSENT) for s in slots], np.int32)
        return self._columns[layout]

    # Learning

    def learn(
        self,
        layout: Layout,
        codes: Codes,
        arms: Ints,
        trials: Floats,
        successes: Floats,
        ages: Floats,
        failure_weights: Floats | None = None,
    ) -> None:
        """Learn from rows in order. A slot that is neither known nor dropped becomes a feature."""
        self._add_features(layout)
        weights = np.ones(len(arms)) if failure_weights is None else failure_weights
        numbers = (_own(column, np.float64) for column in (trials, successes, ages, weights))
        given = Outcomes(_own(codes, np.uint32), _own(arms, np.int64), *numbers)
        context = new_context(self.columns(layout))
        self.effects = with_arms(self.effects, int(given.arms.max(initial=0)) + 1)
        for outcomes, are_single in _rounds(given):
            row = 0
            while row < len(outcomes.arms):
                give_way()
                stop = row + 1 + TERMS_PER_STEP // len(self._terms)
                if refit_is_due(self.effects.clock, outcomes.trials[row], outcomes.ages[row]):
                    self._refit(float(outcomes.ages[row]))
                rows, blocks = len(self._terms), most_cells(len(self._terms))
                self._make_room(rows, blocks)
                row = learn_rows(
                    self.effects,
                    self.sketches,
                    self._terms,
                    context,
                    np.empty(blocks, TOUCHED),
                    Outcomes._make(column[:stop] for column in outcomes),
                    are_single,
                    row,
                    len(self.effects.rows) - rows,
                    len(self.effects.cells) - blocks,
                )

    def _refit(self, age: float) -> None:
        """Do what is due before a row of this age: cut numbers, refit, and change combinations."""
        clock = self.effects.clock[0]
        steps = int(clock["steps"])
        if age > clock["age"]:
            fade(self.effects, age)
        recut(self.effects, self.sketches.samples)
        refit(self.effects, self._terms, self._priors)
        terms = self.effects.terms
        idle = (terms["kind"] >= JOINT) & ~terms["variances"].any(axis=1)
        most_blocks = np.where(idle, TRIAL_BLOCKS, TERM_BLOCKS)
        while (crowded := (terms["blocks"] > most_blocks) | (terms["rows"] > TERM_ROWS)).any():
            self._evict(int(crowded.argmax()))
        if steps >= clock["next_search"]:
            self._drop_terms(search.failed(terms, steps))
            for members in search.proposals(terms, steps):
                self._add_term(JOINT, members)
            clock["next_search"] = steps + min(max(steps // 32, 100), 16_384)
        clock["next_refit"] = steps + min(max(steps // 16, 8), 2048)
        clock["refit_age"] = clock["age"] + 0.25
        self._list_terms()

    def _make_room(self, rows: int, blocks: int) -> None:
        for pool, field, most in (
            (self.effects.row_pool, "rows", MOST_ROWS - rows),
            (self.effects.block_pool, "blocks", MOST_BLOCKS - blocks),
        ):
            while pool.counts[HELD] > most:
                terms = self.effects.terms
                self._evict(int(np.argmax(terms[field] * (terms["kind"] != ROOT))))
        self.effects = with_room(self.effects, rows, blocks)

    def _evict(self, term: int) -> None:
        """Forget the quarter of a term's values that have had the least traffic of late."""
        places, visits = rows_of(self.effects, term), self.effects.rows["visits"]
        doomed = np.zeros(len(places), np.bool_)
        doomed[np.argsort(-visits[places], kind="stable")[len(places) * 3 // 4 :]] = True
        visits[places] /= 2
        drop_rows(self.effects, term, places, doomed)

    # Terms and features

    def _list_terms(self) -> None:
        """The root comes first, and then the terms in the order that their refits are due."""
        terms = self.effects.terms
        used = np.flatnonzero(terms["kind"] != UNUSED).astype(np.int32)
        self._terms = used[np.lexsort((terms["due"][used], terms["kind"][used] != ROOT))]
        self._switched_on = used[terms["variances"][used].any(axis=1)]

    def _add_term(self, kind: int, members: search.Members) -> int:
        free = np.flatnonzero(self.effects.terms["kind"] == UNUSED)
        place = int(free[0]) if len(free) else len(self.effects.terms)
        if not len(free):
            length = place + 1 + place // 4
            self.effects = self.effects._replace(terms=extended(self.effects.terms, length))
            likelihoods = extended(self._priors.likelihoods, length)
            self._priors = self._priors._replace(likelihoods=likelihoods)
        clock, term = self.effects.clock[0], self.effects.terms[place]
        clock["terms_made"] += 1
        term["kind"], term["size"], term["salt"] = kind, len(members), mixed(0, clock["terms_made"])
        for member, (feature, bins) in enumerate(members):
            term["features"][member], term["bins"][member] = feature, bins
        term["weight"], term["first_row"] = 1.0, NONE
        term["born"] = term["due"] = clock["steps"]
        self._priors.likelihoods[place] = 1.0
        return place

    def _drop_terms(self, terms: Ints) -> None:
        for term in terms.tolist():
            places = rows_of(self.effects, term)
            drop_rows(self.effects, term, places, np.ones(len(places), np.bool_))
        self.effects.terms[terms] = 0

    def _add_features(self, layout: Layout) -> None:
        known = self._dropped.union(self.effects.features["slot"].tolist())
        if known.issuperset(layout.slots):
            return
        for slot, numeric in zip(layout.slots, layout.numeric, strict=True):
            if slot not in known:
                feature = self._free_feature()
                self.effects.features[feature] = (slot, numeric, 0, 0, 0)
                cuts = {SLOPE: 0, COARSE: COARSE_BINS, FINE: FINE_BINS} if numeric else {NAMED: 0}
                for kind, bins in cuts.items():
                    self._add_term(kind, ((feature, bins),))
        self._features_changed()

    def _free_feature(self) -> int:
        effects = self.effects
        if len(free := np.flatnonzero(effects.features["slot"] == NONE)):
            return int(free[0])
        length = len(effects.features) + 1
        features, knots = extended(effects.features, length), extended(effects.knots, length)
        self.effects = effects._replace(features=features, knots=knots)
        self.sketches = self.sketches._replace(samples=extended(self.sketches.samples, length))
        return length - 1

    def _features_changed(self) -> None:
        """The whole context now means something else, so its term starts again."""
        self._drop_terms(np.flatnonzero(self.effects.terms["kind"] == WHOLE))
        if np.count_nonzero(self.effects.features["slot"] != NONE) > 2:
            self._add_term(WHOLE, ())
        self.effects.clock["next_refit"] = self.effects.clock["next_search"] = 0
        self._columns.clear()
        self._list_terms()

    def drop_features(self, slots: Iterable[int]) -> None:
        """Forget features for good. Their columns in older layouts are then ignored."""
        self._dropped.update(slots)
        features, terms = self.effects.features, self.effects.terms
        doomed = np.flatnonzero(np.isin(features["slot"], list(self._dropped)))
        if len(doomed):
            self._drop_terms(np.flatnonzero(involving(terms, doomed)))
            features[doomed] = (NONE, False, 0, 0, 0)
            self.effects.knots[doomed] = self.sketches.samples[doomed] = 0
            self._features_changed()

    # Arms

    def describe_arms(self, arms: Ints, codes: Codes) -> None:
        """Give arms their features: `codes` is [arms, up to 16], padded with 0."""
        tags = grown(self.effects.arm_tags, int(arms.max(initial=-1)) + 1, NONE)
        self.effects = self.effects._replace(arm_tags=tags)
        tags[arms] = NONE
        self._number_tags(np.unique(codes[codes != MISSING]))
        order = np.argsort(self._tag_codes)
        for arm, row in zip(arms.tolist(), codes, strict=True):
            give_way()
            own = np.unique(row[row != MISSING])
            numbers = order[np.searchsorted(self._tag_codes, own, sorter=order)]
            tags[arm, : len(own)] = numbers
            self._tag_uses[numbers] += 1
        self.effects.clock["next_refit"] = 0

    def _number_tags(self, codes: Codes) -> None:
        """Number the new among distinct codes, in the place of the least used if many are idle."""
        new = np.setdiff1d(codes, self._tag_codes)
        idle = ~np.isin(self._tag_codes, codes)
        idle[self.effects.arm_tags[self.effects.arm_tags != NONE]] = False
        spare = np.flatnonzero(idle)
        count = min(len(new), max(len(spare) - SPARE_TAGS, 0))
        reused = spare[np.argsort(self._tag_uses[spare], kind="stable")[:count]]
        if count:
            clear_cells(self.effects, FIRST_TAG, np.bincount(reused) > 0)
        self._tag_codes[reused], self._tag_uses[reused] = new[:count], 0
        self._tag_codes = np.concatenate([self._tag_codes, new[count:].astype(np.uint32)])
        self._tag_uses = extended(self._tag_uses, len(self._tag_codes))

    def forget_arms(self, arms: Ints) -> None:
        """Free arms' numbers for new arms. What they showed of values and tags is kept."""
        clear_cells(self.effects, 0, np.bincount(arms) > 0)
        self.effects.arms[arms[arms < len(self.effects.arms)]] = 0
        self.effects.arm_tags[arms[arms < len(self.effects.arm_tags)]] = NONE


def _own(array: Any, dtype: type) -> NDArray[Any]:
    """Give the kernels one type of array, so that each is compiled once."""
    return np.require(array, dtype, ["C", "W", "A"])


def _rounds(outcomes: Outcomes) -> Iterator[tuple[Outcomes, bool]]:
    """Yield the single trials in order. Then deal the totals out, in shuffled and growing shares.

    A total that was taken whole would be put down to whichever effects were then most in doubt.
    The flag says whether the rows are single trials.
    """
    totals = outcomes.trials > 1
    if not totals.any():
        yield outcomes, True
        return
    yield Outcomes._make(column[~totals] for column in outcomes), True
    rows, dealt = np.flatnonzero(totals), 0.0
    bits = np.random.PCG64(len(rows))
    rounds = min(int(outcomes.trials.max()).bit_length(), 12)
    for left in range(rounds - 1, -1, -1):
        share, dealt = 2.0**-left - dealt, 2.0**-left
        order = rows[np.argsort(bits.random_raw(len(rows)), kind="stable")]
        whole = Outcomes._make(column[order] for column in outcomes)
        yield whole._replace(trials=share * whole.trials, successes=share * whole.successes), False
