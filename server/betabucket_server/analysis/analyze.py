"""One analysis of a running bandit, from its cells to its findings."""

import math
import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from betabucket.v1 import analysis_service_pb2 as api
from betabucket_server.analysis.figures import pool
from betabucket_server.analysis.figures.lift import measure_lift
from betabucket_server.analysis.figures.other_buckets import add_other_buckets
from betabucket_server.analysis.figures.timeline import timeline
from betabucket_server.analysis.findings.answers import Standing, answers
from betabucket_server.analysis.findings.diagnostics import diagnose
from betabucket_server.analysis.findings.in_range import confine, findings_in_range
from betabucket_server.analysis.findings.positions import position_figures, position_findings
from betabucket_server.analysis.judging.comparison import CELLS_LISTED, bucket_contest
from betabucket_server.analysis.judging.feature_survey import FeatureSurvey
from betabucket_server.analysis.judging.judgement import Found, Judgement
from betabucket_server.analysis.judging.survey import Survey
from betabucket_server.analysis.throttle import give_way, paced, steps, stored_cells
from betabucket_server.model.arrays.types import NO_INTS, Ints
from betabucket_server.model.buckets import Features, Hashed
from betabucket_server.model.errors import Invalid, quoted
from betabucket_server.model.state.counts.planes import TRIALS
from betabucket_server.model.state.values.sums import LIFETIME, VALUES, means_of
from betabucket_server.service.columns import Contexts
from betabucket_server.service.views.range_view import RangeView
from betabucket_server.service.views.view import BanditView

MOST_ARMS = 10_000


def analyze(
    view: BanditView, context: Contexts | None = None, busiest: int = 0, extended: bool = False
) -> api.AnalyzeResponse:
    """All of the reply but the description of the bandit."""
    if context is not None and context.rows != 1:
        raise Invalid("context", f"give one row, not {context.rows}")
    rule, reply = view.description.buckets, api.AnalyzeResponse()
    judged = Judgement(view, reply.cells, context, busiest, extended)
    found, listed, verdicts, leader = judged.found, judged.listed, judged.verdicts, judged.leader
    reply.complete, by_bucket = judged.complete, found.keys[listed]
    if isinstance(found, FeatureSurvey):
        reply.features.extend(found.features)
        by_bucket = NO_INTS
    lift, sample_ratio, lifts = measure_lift(view, found.tallied, by_bucket)

    table, busy = view.arms[view.exists], found.shares > 0
    settled, tied = verdicts.settled & found.counted, verdicts.tied & found.counted
    learning = ~found.starved & ~settled & ~tied & found.counted
    trials, successes, pending = found.whole[TRIALS:].tolist()
    summary = api.Summary(
        made_at=view.now,
        trials=trials,
        successes=successes,
        pending=pending,
        total_value=view.values.by_arm[LIFETIME][VALUES].sum() if view.values.decide else None,
        arms=len(table),
        buckets=int(found.counted.sum()),
        settled=int(settled.sum()),
        tied=int(tied.sum()),
        learning=int(learning.sum()),
        starved=int((found.starved & found.counted).sum()),
        differing=int((verdicts.differing & found.counted).sum()),
        occupancy=int(busy.sum()) / rule.count if isinstance(rule, Hashed) else None,
        overall_leader=None if leader is None else view.arm_names[leader],
        overall_settled=judged.overall_settled,
        lift=lift,
        sample_ratio=sample_ratio,
        cold_start=pool.cold_start(table, view.now),
        concentration=pool.concentration(table["trials"] + table["pending"]),
        updates=api.UpdateCounts(**{status.name.lower(): n for status, n in view.updates.items()}),
    )
    reply.summary.CopyFrom(summary)
    reply.arms.extend(_arms(view, found, verdicts.leaders[settled]))
    past = view.past(rest=give_way)
    reply.timeline.CopyFrom(timeline(view, past))
    likely = verdicts.likely(learning & (found.contenders > 1))
    reply.buckets.extend(_buckets(view, judged, lifts))
    if extended and isinstance(found, Survey):
        add_other_buckets(reply.other_buckets, view, found, listed, verdicts, judged.statuses)
    standing = Standing(view, reply, likely, view.arm_names[np.flatnonzero(found.too_new)].tolist())
    reply.positions.extend(position_figures(view))
    if isinstance(view, RangeView):
        confine(reply, view)
        reply.findings.extend(findings_in_range(standing, view))
    else:
        reply.findings.extend(answers(standing) + position_findings(view, reply.positions))
        reply.findings.extend(diagnose(standing, view, past, found.keys))
    return reply


def list_cells(view: BanditView, token: str) -> api.ListCellFiguresResponse:
    """The cells of the next buckets in order of their numbers, and the token for the rest."""
    if not re.fullmatch("[0-9]{0,10}", token):
        raise Invalid("page_token", f"{quoted(token)} is not one of ours; start again without it")
    if isinstance(view.description.buckets, Features):  # All that are judged fit in one reply.
        return api.ListCellFiguresResponse(cells=analyze(view).cells)
    keys = view.bucket_keys()[0]
    keys = keys[keys >= int(token or 0)][: CELLS_LISTED + 1]
    costs = stored_cells(view, keys) + len(view.pool)
    count = min(int(np.searchsorted(np.cumsum(costs), CELLS_LISTED)) + 1, CELLS_LISTED)
    token = str(keys[count]) if count < len(keys) else ""
    reply = api.ListCellFiguresResponse(next_page_token=token)
    for step in steps(costs[:count]):
        bucket_contest(view, keys[step]).tabulate(reply.cells)
    return reply


def _arms(view: BanditView, found: Found, winners: Ints) -> Iterator[api.ArmFigures]:
    table, numbers = view.arms, np.flatnonzero(view.exists)
    traffic, wins = table["trials"] + table["pending"], np.bincount(winners, minlength=len(table))
    shares = traffic / (traffic.sum() or 1)
    busiest = numbers[np.argsort(-traffic[numbers], kind="stable")[:MOST_ARMS]]
    for arm in paced(busiest.tolist(), 16):
        rate = found.adjusted_rates[arm]
        yield api.ArmFigures(
            arm=view.arm_names[arm],
            active=bool(view.active[arm]),
            trials=table["trials"][arm],
            successes=table["successes"][arm],
            share=shares[arm],
            adjusted_rate=None if math.isnan(rate) else rate,
            wins=wins[arm],
            **_arm_values(view, found, arm),
        )


def _arm_values(view: BanditView, found: Found, arm: int) -> dict[str, Any]:
    if found.adjusted_values is None:
        return {}
    sums = view.values.by_arm[LIFETIME, arm]
    figures = {
        "total_value": sums[VALUES],
        "mean_value": float(means_of(sums, math.nan)),
        "adjusted_value": found.adjusted_values[arm],
    }
    return {name: figure for name, figure in figures.items() if not math.isnan(figure)}


def _buckets(
    view: BanditView, judged: Judgement, lifts: dict[int, api.Lift]
) -> Iterator[api.BucketFigures]:
    found, listed, verdicts = judged.found, judged.listed, judged.verdicts
    for place, identity in paced(zip(listed, found.identities(listed), strict=True), 8):
        trials, successes, pending = found.totals[TRIALS:, place].tolist()
        has_trials = (found.whole[TRIALS] if math.isnan(trials) else trials) > 0
        led = has_trials and verdicts.leaders[place] >= 0
        yield api.BucketFigures(
            **identity,
            trials=trials,
            successes=successes,
            pending=pending,
            total_value=None if found.total_values is None else found.total_values[place],
            share=found.shares[place],
            status=judged.statuses[place].item(),
            leader=view.arm_names[verdicts.leaders[place]] if led else None,
            probability_best=float(verdicts.chances[place]) if led else None,
            expected_loss=float(verdicts.losses[place]) if led else None,
            differs=bool(verdicts.differing[place]),
            lift=lifts.get(int(found.keys[place])),
            tied_arms=view.arm_names[verdicts.sharing[place]] if verdicts.tied[place] else (),
        )
