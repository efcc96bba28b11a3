"""Figures of the arms as a pool: how new ones fare, and how traffic is spread."""

import math

import numpy as np

from betabucket.v1.analysis_service_pb2 import ColdStart, Concentration
from betabucket_server.model.arrays.types import Floats, Records
from betabucket_server.model.settings import DAY


def cold_start(arms: Records, now: float) -> ColdStart:
    """A young arm is kept apart: it could only have succeeded yet, not failed."""
    shown = arms[np.isfinite(arms["first_shown_at"])]
    in_time = shown["first_rewarded_at"] <= shown["first_shown_at"] + DAY
    old = shown["first_shown_at"] + DAY <= now
    judged, young = in_time[old], in_time[~old]
    basis = judged if len(judged) else young
    return ColdStart(
        judged=len(judged),
        rewarded=judged.sum(),
        young=len(young),
        young_rewarded=young.sum(),
        share=basis.mean() if len(basis) else None,
    )


def concentration(traffic: Floats) -> Concentration | None:
    if not traffic.any():
        return None
    shares, count = np.sort(traffic) / traffic.sum(), len(traffic)
    gini = (shares * (2 * np.arange(count) + 1 - count)).sum() / count
    top_tenth = shares[-math.ceil(count / 10) :].sum()
    return Concentration(top_arm=shares[-1], top_tenth=top_tenth, gini=max(gini, 0.0))
