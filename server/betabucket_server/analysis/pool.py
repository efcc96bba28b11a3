"""Figures of the arms as a pool: how new ones fare, how traffic is spread, and its history."""

import math
from typing import Any

import numpy as np

from betabucket.v1.analysis_service_pb2 import ArmTimeline, ColdStart, Concentration, Timeline
from betabucket_server.analysis.throttle import give_way
from betabucket_server.model.arrays.types import Floats, Records
from betabucket_server.model.settings import DAY
from betabucket_server.model.state.history import ALL_ARMS
from betabucket_server.service.view import BanditView

ARMS_IN_TIMELINE = 8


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


def timeline(view: BanditView) -> Timeline:
    width, pieces = view.history(rest=give_way)
    starts = np.unique(np.concatenate([piece.keys[piece.lengths > 0] for piece in pieces]))
    columns = np.concatenate([piece.columns for piece in pieces])
    bins = np.searchsorted(starts, np.concatenate([piece.cell_keys() for piece in pieces]))
    values = np.concatenate([piece.values for piece in pieces], axis=1)

    def series(column: int) -> dict[str, Any]:
        own = columns == column
        trials, successes = (np.bincount(bins[own], plane[own], len(starts)) for plane in values)
        return {"trials": trials.tolist(), "successes": successes.tolist()}

    known = columns < len(view.arms)
    traffic = np.bincount(columns[known], values[0, known], len(view.arms)) * view.exists
    busiest = np.argsort(-traffic, kind="stable")[:ARMS_IN_TIMELINE]
    busiest = busiest[traffic[busiest] > 0]
    arms = [ArmTimeline(arm=view.arm_names[arm], **series(arm)) for arm in busiest]
    return Timeline(width=width, starts=starts.tolist(), arms=arms, **series(ALL_ARMS))
