"""Runs every compiled loop once, so that no request waits for the compiler."""

import numpy as np

from betabucket.v1.types_pb2 import Decisions
from betabucket_server.analysis.quadrature import compare
from betabucket_server.model.arrays.extents import seek
from betabucket_server.model.arrays.types import NO_FLOATS, NO_INTS
from betabucket_server.model.buckets import Segments
from betabucket_server.model.choosing import reranking
from betabucket_server.model.choosing.picking import Lists
from betabucket_server.model.choosing.selector import Request, Selector
from betabucket_server.model.format import events
from betabucket_server.model.priors.empirical_bayes import fit
from betabucket_server.model.settings import Settings
from betabucket_server.model.state import saving
from betabucket_server.model.state.bandit import Definition
from betabucket_server.rpc.messages.packing import put_integers


def warm_up() -> None:
    settings = Settings(attribution_window=1, half_life=1, exploration_ratio=0.9, forget_after=1)
    definition = Definition(Segments(("a",)), settings, 0.0, np.ones(2, np.uint64), salt=1)
    bandit = saving.create(definition, ["x", "y"], tag=1)
    selector = Selector(bandit, np.random.default_rng(0))
    buckets, arms, one = np.zeros(8, np.int64), np.arange(2), np.ones(1, np.int64)

    selection = selector.select(Request(buckets, Lists(arms, NO_INTS)), 0.0)
    bandit.apply(selection.shown("warm-up"))
    bandit.apply(events.Reported(0.0, selection.ids, np.full(8, 0.5), NO_FLOATS))
    bandit.apply(events.Tick(2.0))
    bandit.priors.install(fit(bandit.priors.observe(0.0)))
    selector.shapes(buckets[:1], 2 * one, arms, 2.0)
    seek(bandit.cells.grid.columns, 0, 0, 0)
    bandit.apply(events.ArmsForgotten(2.0, ["x"]))
    bandit.apply(events.SegmentsForgotten(2.0, ["a"], tag=1))

    scores, bounds = np.zeros(2), np.array([0, 2])
    compare(bounds, scores + 1, scores + 1)
    reranking.rows_that_repeat(arms, bounds, 2)
    reranking.mean_scores(scores, bounds)
    reranking.place(arms, scores, bounds, 0, (one, one, scores[:1]))
    put_integers(Decisions(), "lengths", one)
