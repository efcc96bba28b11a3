"""Which features and terms the estimator has, and the arrays that grow and shrink with them."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from betabucket_server.model.arrays.types import NO_INTS, Int32s, Ints
from betabucket_server.model.priors.features.codes import Layout, mixed
from betabucket_server.model.priors.features.company import COUNTERS
from betabucket_server.model.priors.features.contexts import ABSENT
from betabucket_server.model.priors.features.learning import Sketches
from betabucket_server.model.priors.features.pool import NONE
from betabucket_server.model.priors.features.rows import drop_rows, rows_of
from betabucket_server.model.priors.features.search import Members
from betabucket_server.model.priors.features.storage import (
    Saved,
    extended,
    load_effects,
    no_effects,
    save_effects,
)
from betabucket_server.model.priors.features.tables import (
    BY_ARM,
    COARSE,
    COARSE_BINS,
    FINE,
    FINE_BINS,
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
)
from betabucket_server.model.priors.features.weighing import POINTS

SIGHTING_PLACES = 1 << 16
FIRST_ARM_VARIANCE = 0.5


class Structure:
    def __init__(self, saved: Mapping[str, NDArray[Any]] | None) -> None:
        """Start from the root alone, or from what `save` returned."""
        assumed = assumed_priors()
        state = saved or no_effects() | {
            "sightings": np.zeros(SIGHTING_PLACES, np.uint32),
            "samples": np.empty((0, SAMPLE), np.uint32),
            "company": np.zeros(COUNTERS),
            "likelihoods": np.empty((0, 3, POINTS)),
            "learned": assumed,
            "dropped": NO_INTS,
        }
        self.effects = load_effects(state)
        self.sketches = Sketches(*(state[name].copy() for name in Sketches._fields))
        self.priors = Hyperpriors(state["likelihoods"].copy(), assumed, state["learned"].copy())
        self._dropped = set(state["dropped"].tolist())
        self._columns: dict[Layout, Int32s] = {}
        if not saved:
            root = self.add_term(ROOT, ())
            variances = self.effects.terms["variances"][root]
            variances[SHARED], variances[BY_ARM] = BASE_VARIANCE, FIRST_ARM_VARIANCE
        self.list_terms()

    def save(self) -> Saved:
        return (
            save_effects(self.effects)
            | {name: array.copy() for name, array in self.sketches._asdict().items()}
            | {
                "likelihoods": self.priors.likelihoods.copy(),
                "learned": self.priors.learned.copy(),
                "dropped": np.array(sorted(self._dropped), np.int64),
            }
        )

    @property
    def nbytes(self) -> int:
        effects = self.effects
        parts = [*effects, *effects.row_pool, *effects.block_pool, *self.sketches, *self.priors]
        return sum(part.nbytes for part in parts if isinstance(part, np.ndarray))

    def columns(self, layout: Layout) -> Int32s:
        """Return each feature's column in the layout, or ABSENT."""
        if layout not in self._columns:
            places = {slot: column for column, slot in enumerate(layout.slots)}
            slots = self.effects.features["slot"].tolist()
            self._columns[layout] = np.array([places.get(s, ABSENT) for s in slots], np.int32)
        return self._columns[layout]

    # Terms

    def list_terms(self) -> None:
        """Call this after a change to the terms. Both lists have the root first.

        The rest of `in_use` are in the order that their refits are due.
        """
        terms = self.effects.terms
        used = np.flatnonzero(terms["kind"] != UNUSED).astype(np.int32)
        self.in_use = used[np.lexsort((terms["due"][used], terms["kind"][used] != ROOT))]
        self.switched_on = used[terms["variances"][used].any(axis=1)]

    def add_term(self, kind: int, members: Members) -> int:
        place = self._free_term()
        clock, term = self.effects.clock[0], self.effects.terms[place]
        clock["terms_made"] += 1
        term["kind"], term["size"], term["salt"] = kind, len(members), mixed(0, clock["terms_made"])
        for member, (feature, bins) in enumerate(members):
            term["features"][member], term["bins"][member] = feature, bins
        term["weight"], term["first_row"] = 1.0, NONE
        term["born"] = term["due"] = clock["steps"]
        self.priors.likelihoods[place] = 1.0
        return place

    def _free_term(self) -> int:
        terms = self.effects.terms
        if len(free := np.flatnonzero(terms["kind"] == UNUSED)):
            return int(free[0])
        length = len(terms) + 1 + len(terms) // 4
        self.effects = self.effects._replace(terms=extended(terms, length))
        self.priors = self.priors._replace(likelihoods=extended(self.priors.likelihoods, length))
        return len(terms)

    def drop_terms(self, terms: Ints) -> None:
        for term in terms.tolist():
            places = rows_of(self.effects, term)
            drop_rows(self.effects, term, places, np.ones(len(places), np.bool_))
        self.effects.terms[terms] = 0

    # Features

    def add_features(self, layout: Layout) -> None:
        """Make a feature of each slot that is neither known nor dropped."""
        known = self._dropped.union(self.effects.features["slot"].tolist())
        if known.issuperset(layout.slots):
            return
        for slot, numeric in zip(layout.slots, layout.numeric, strict=True):
            if slot not in known:
                feature = self._free_feature()
                self.effects.features[feature] = (slot, numeric, 0, 0, 0)
                cuts = {SLOPE: 0, COARSE: COARSE_BINS, FINE: FINE_BINS} if numeric else {NAMED: 0}
                for kind, bins in cuts.items():
                    self.add_term(kind, ((feature, bins),))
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

    def drop_features(self, slots: Iterable[int]) -> None:
        self._dropped.update(slots)
        features, terms = self.effects.features, self.effects.terms
        doomed = np.flatnonzero(np.isin(features["slot"], list(self._dropped)))
        if len(doomed):
            self.drop_terms(np.flatnonzero(involving(terms, doomed)))
            features[doomed] = (NONE, False, 0, 0, 0)
            self.effects.knots[doomed] = self.sketches.samples[doomed] = 0
            self._features_changed()

    def _features_changed(self) -> None:
        """The whole context now means something else, so its term starts again."""
        self.drop_terms(np.flatnonzero(self.effects.terms["kind"] == WHOLE))
        if np.count_nonzero(self.effects.features["slot"] != NONE) > 2:
            self.add_term(WHOLE, ())
        self.effects.clock["next_refit"] = self.effects.clock["next_search"] = 0
        self._columns.clear()
        self.list_terms()
