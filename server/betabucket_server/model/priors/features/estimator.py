"""The estimator as the rest of the model sees it."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from betabucket_server.model.arrays.decay import weight_at
from betabucket_server.model.arrays.types import NO_INTS, Codes, Floats, Ints, grown
from betabucket_server.model.pausing import give_way
from betabucket_server.model.priors.features import eviction, search
from betabucket_server.model.priors.features.codes import Layout
from betabucket_server.model.priors.features.contexts import Context, new_context
from betabucket_server.model.priors.features.cuts import recut
from betabucket_server.model.priors.features.exploring import OPTIMISM
from betabucket_server.model.priors.features.learning import (
    TOUCHED,
    Outcomes,
    Sketches,
    fade,
    learn_rows,
    most_cells,
    refit_is_due,
)
from betabucket_server.model.priors.features.pool import NONE
from betabucket_server.model.priors.features.predicting import Beliefs, new_scratch, stage_rows
from betabucket_server.model.priors.features.rounds import in_rounds
from betabucket_server.model.priors.features.rows import clear_cells
from betabucket_server.model.priors.features.storage import Saved, with_arms, with_room
from betabucket_server.model.priors.features.structure import Structure
from betabucket_server.model.priors.features.tables import JOINT, Effects
from betabucket_server.model.priors.features.tags import Tags
from betabucket_server.model.priors.features.variances import refit

TERMS_PER_STEP = 16_384  # summed over the rows that are learned between two pauses


class Estimator:
    def __init__(self, saved: Mapping[str, NDArray[Any]] | None = None) -> None:
        """Start from nothing, or from what `save` returned."""
        self._structure = Structure(saved)
        tags = saved or {"tag_codes": np.empty(0, np.uint32), "tag_uses": NO_INTS}
        self._tags = Tags(tags["tag_codes"].copy(), tags["tag_uses"].copy())

    def save(self) -> Saved:
        tags: Saved = {"tag_codes": self._tags.codes.copy(), "tag_uses": self._tags.uses.copy()}
        return self._structure.save() | tags

    @property
    def effects(self) -> Effects:
        return self._structure.effects

    @property
    def sketches(self) -> Sketches:
        return self._structure.sketches

    @property
    def nbytes(self) -> int:
        return self._structure.nbytes

    # Choosing

    def beliefs(self, layout: Layout, age: float) -> Beliefs:
        """Return what `predicting.stage` needs for rows of this layout."""
        effects, terms = self._structure.effects, self._structure.switched_on
        fading = weight_at(age, min(float(effects.clock["age"][0]), age))
        scratch = new_scratch(self._structure.columns(layout), len(terms), len(self._tags.codes))
        return Beliefs(effects, terms, fading, OPTIMISM, scratch)

    def shapes(self, layout: Layout, codes: Codes, arms: Ints, age: float) -> tuple[Floats, Floats]:
        """Return the α and β that are drawn from, each [rows, arms]."""
        return stage_rows(_own(codes, np.uint32), _own(arms, np.int32), self.beliefs(layout, age))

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
        structure = self._structure
        structure.add_features(layout)
        weights = np.ones(len(arms)) if failure_weights is None else failure_weights
        numbers = (_own(column, np.float64) for column in (trials, successes, ages, weights))
        given = Outcomes(_own(codes, np.uint32), _own(arms, np.int64), *numbers)
        context = new_context(structure.columns(layout))
        structure.effects = with_arms(self.effects, int(given.arms.max(initial=0)) + 1)
        for outcomes, are_single in in_rounds(given):
            row = 0
            while row < len(outcomes.arms):
                give_way()
                row = self._learn_some(context, outcomes, are_single, row)

    def _learn_some(self, context: Context, outcomes: Outcomes, are_single: bool, row: int) -> int:
        """Learn from this row on, until a pause, a refit or more room is due. Return the next."""
        structure = self._structure
        stop = row + 1 + TERMS_PER_STEP // len(structure.in_use)
        if refit_is_due(self.effects.clock, outcomes.trials[row], outcomes.ages[row]):
            self._refit(float(outcomes.ages[row]))
        rows, blocks = len(structure.in_use), most_cells(len(structure.in_use))  # of one outcome
        eviction.make_room(self.effects, rows, blocks)
        effects = structure.effects = with_room(self.effects, rows, blocks)
        return learn_rows(
            effects,
            structure.sketches,
            structure.in_use,
            context,
            np.empty(blocks, TOUCHED),
            Outcomes._make(column[:stop] for column in outcomes),
            are_single,
            row,
            len(effects.rows) - rows,
            len(effects.cells) - blocks,
        )

    def _refit(self, age: float) -> None:
        """Do what is due before a row of this age: cut numbers, refit, and change combinations."""
        structure, clock = self._structure, self.effects.clock[0]
        steps = int(clock["steps"])
        if age > clock["age"]:
            fade(self.effects, age)
        recut(self.effects, structure.sketches.samples)
        refit(self.effects, structure.in_use, structure.priors)
        eviction.trim_terms(self.effects)
        if steps >= clock["next_search"]:
            structure.drop_terms(search.failed(self.effects.terms, steps))
            for members in search.proposals(self.effects.terms, steps):
                structure.add_term(JOINT, members)
            clock["next_search"] = steps + min(max(steps // 32, 100), 16_384)
        clock["tried_arms"] = np.count_nonzero(self.effects.arms["tried"])
        clock["next_refit"] = steps + min(max(steps // 16, 8), 2048)
        clock["refit_age"] = clock["age"] + 0.25
        structure.list_terms()

    # Features and arms

    def drop_features(self, slots: Iterable[int]) -> None:
        """Forget features for good. Their columns in older layouts are then ignored."""
        self._structure.drop_features(slots)

    def describe_arms(self, arms: Ints, codes: Codes) -> None:
        """Give arms their features: `codes` is [arms, up to 16], padded with 0."""
        arm_tags = grown(self.effects.arm_tags, int(arms.max(initial=-1)) + 1, NONE)
        self._structure.effects = self.effects._replace(arm_tags=arm_tags)
        self._tags.assign(self.effects, arms, codes)
        self.effects.clock["next_refit"] = 0

    def forget_arms(self, arms: Ints) -> None:
        """Free arms' numbers for new arms. What they showed of values and tags is kept."""
        effects = self.effects
        clear_cells(effects, 0, np.bincount(arms) > 0)
        effects.arms[arms[arms < len(effects.arms)]] = 0
        effects.arm_tags[arms[arms < len(effects.arm_tags)]] = NONE


def _own(array: Any, dtype: type) -> NDArray[Any]:
    """Give the kernels one type of array, so that each is compiled once."""
    return np.require(array, dtype, ["C", "W", "A"])
