"""Runs every compiled loop once, so that no request waits for the compiler."""

from functools import cache

import numpy as np

from betabucket.v1.types_pb2 import Decisions
from betabucket_server.analysis.analyze import analyze
from betabucket_server.model.arrays.types import NO_INTS
from betabucket_server.model.buckets import Buckets, Features, Segments
from betabucket_server.model.format import events
from betabucket_server.model.priors.features.codes import Layout
from betabucket_server.model.priors.features.correcting import Corrector
from betabucket_server.model.priors.features.estimator import Estimator
from betabucket_server.model.settings import Prior, Settings
from betabucket_server.model.state.decisions.units import unit_keys
from betabucket_server.rpc.messages.packing import put_integers, put_texts
from betabucket_server.service import managing, reading
from betabucket_server.service.columns import Contexts, NameLists
from betabucket_server.service.deciding import reranking, selecting
from betabucket_server.service.deciding.batch import Batch
from betabucket_server.service.learning import updating
from betabucket_server.service.refitting import refit
from betabucket_server.service.unstored import unstored_bandit
from betabucket_server.service.views.view import BanditView


@cache
def warm_up() -> None:
    _use(Segments(), Contexts(8))
    rich = Contexts(64, features={"f": ["x"] * 64, "g": ["y"] * 64}, numbers={"n": np.arange(64.0)})
    _use(Features(("f", "g"), ("n",)), rich)
    Corrector(Estimator(), Layout((), ())).shift(0, 0.0)
    unit_keys(["x"], np.zeros(2, np.uint64))
    put_integers(Decisions(), "lengths", np.ones(1, np.int64))
    put_texts(Decisions(), "ids", np.ones((1, 1), np.uint8))


def _use(buckets: Buckets, contexts: Contexts) -> None:
    now = 0.0
    settings = Settings(
        prior=Prior(learned=True),
        attribution_window=1,
        half_life=1,
        exploration_ratio=0.9,
        max_arm_share=0.1,
        forget_after=1,
        protected_slots=0,
        goal="value",
    )
    live = unstored_bandit(["x", "y"], buckets, settings, lambda: now, np.random.default_rng(0))
    batch, arms = Batch(contexts), NameLists("items", ["x", "y"], NO_INTS)

    served = selecting.select(live, Batch(contexts, probabilities=True), arms)
    assert served is not None
    halves = np.full(contexts.rows, 0.5)
    updating.report(live, served.selection.ids, halves, halves, values=np.array([halves, halves]))
    live.commit(events.Served(now, served.selection.ids))
    updating.retract(live, [served.selection.ids[0].tobytes().decode()])
    reranking.rescore(live, batch, arms, np.zeros(2), weight=1)
    now = 2.0
    reading.all_posteriors(live, 0, "")
    refit(live)
    managing.forget_arms(live, ["x"])
    analyze(BanditView(live))
    if isinstance(buckets, Features):
        managing.configure(live, [], settings, buckets=Features(("f",), ()))
    else:
        managing.forget_segments(live, ["default"])
