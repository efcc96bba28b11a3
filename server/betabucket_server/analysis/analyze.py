"""One analysis of a running bandit, from its cells to its findings."""

import math
import re
from collections.abc import Iterator

import numpy as np

from betabucket.v1 import analysis_service_pb2 as api
from betabucket_server.analysis import pool
from betabucket_server.analysis.answers import Standing, answers
from betabucket_server.analysis.comparison import MOST_PER_BUCKET, Contest
from betabucket_server.analysis.diagnostics import diagnose
from betabucket_server.analysis.lift import measure_lift
from betabucket_server.analysis.survey import Survey
from betabucket_server.analysis.throttle import paced, steps, stored_cells
from betabucket_server.analysis.verdicts import Verdicts
from betabucket_server.model.arrays.types import Ints
from betabucket_server.model.buckets import Hashed
from betabucket_server.model.errors import Invalid, quoted
from betabucket_server.model.state.cells import PENDING, TRIALS, WEIGHED_TRIALS
from betabucket_server.service.columns import Contexts
from betabucket_server.service.view import BanditView

MOST_BUCKETS = 20_000
MOST_ARMS = 10_000
CELLS_LISTED = 60_000
_CELLS_OF_LISTED_BUCKETS = 10_000_000  # bounds the work where most arms are untried in most buckets
_IN_DEPTH, _DEEP_CELLS = 40, 500  # The busiest buckets list more, for a heat map with few holes.


def analyze(
    view: BanditView, context: Contexts | None = None, busiest: int = 0
) -> api.AnalyzeResponse:
    """All of the reply but the description of the bandit."""
    keys, tallied = view.bucket_keys()
    chosen = None if context is None else view.bucket_of(context)
    unseen = chosen is not None and chosen not in keys
    found = Survey(view, np.append(keys, chosen or 0) if unseen else keys)
    counted = found.keys != chosen if unseen else np.ones(len(keys), np.bool_)
    if chosen is None:
        affordable = int(np.searchsorted(np.cumsum(found.costs), _CELLS_OF_LISTED_BUCKETS)) + 1
        listed = np.arange(min(busiest or MOST_BUCKETS, MOST_BUCKETS, affordable, len(keys)))
    else:
        listed = np.flatnonzero(found.keys == chosen)

    reply = api.AnalyzeResponse()
    verdicts, every_cell = _judge(view, found, listed, reply.cells, every_arm=chosen is not None)
    settled = verdicts.settled
    lift, sample_ratio, lifts = measure_lift(view, tallied, found.keys[listed])

    rule = view.description.buckets
    table, traffic = view.arms[view.exists], found.totals[TRIALS] + found.totals[PENDING]
    leader = found.overall_leader
    winners = np.unique(verdicts.leaders[settled | verdicts.differing])
    most = traffic[settled].sum() > traffic.sum() / 2
    if most and len(winners) == 1 and not found.overall_settled:
        # The only arm to have won anywhere, and most traffic at that, outranks a thin, lucky one.
        leader, verdicts.differing = int(winners[0]), np.zeros_like(settled)
    sweeps = bool(len(keys) and np.all((settled & (verdicts.leaders == leader))[counted]))
    trials, successes, pending = found.totals[TRIALS:].sum(axis=1).tolist()
    summary = api.Summary(
        made_at=view.now,
        trials=trials,
        successes=successes,
        pending=pending,
        arms=len(table),
        buckets=len(keys),
        settled=int(settled.sum()),
        learning=int((~found.starved & ~settled).sum()),
        starved=int((found.starved & counted).sum()),
        differing=int(verdicts.differing.sum()),
        occupancy=int((traffic > 0).sum()) / rule.count if isinstance(rule, Hashed) else None,
        overall_leader=None if leader is None else view.arm_names[leader],
        overall_settled=found.overall_settled or sweeps,
        lift=lift,
        sample_ratio=sample_ratio,
        cold_start=pool.cold_start(table, view.now),
        concentration=pool.concentration(table["trials"] + table["pending"]),
        updates=api.UpdateCounts(**{status.name.lower(): n for status, n in view.updates.items()}),
    )
    reply.summary.CopyFrom(summary)
    reply.arms.extend(_arms(view, found, verdicts.leaders[settled]))
    reply.timeline.CopyFrom(pool.timeline(view))
    likely = verdicts.likely(~found.starved & ~settled & (found.contenders > 1))
    compared = max(int(found.contenders[traffic > 0].sum()), 1)
    standing = Standing(view, reply, likely, float(found.totals[WEIGHED_TRIALS].sum()) / compared)
    reply.findings.extend(answers(standing) + diagnose(standing))
    reply.buckets.extend(_buckets(view, found, listed, verdicts, lifts))
    reply.complete = every_cell and (chosen is not None or len(listed) == len(keys))
    return reply


def list_cells(view: BanditView, token: str) -> api.ListCellFiguresResponse:
    """The cells of the next buckets in order of their numbers, and the token for the rest."""
    if not re.fullmatch("[0-9]{0,10}", token):
        raise Invalid("page_token", f"{quoted(token)} is not one of ours; start again without it")
    keys = view.bucket_keys()[0]
    keys = keys[keys >= int(token or 0)][: CELLS_LISTED + 1]
    costs = stored_cells(view, keys) + len(view.pool)
    count = min(int(np.searchsorted(np.cumsum(costs), CELLS_LISTED)) + 1, CELLS_LISTED)
    token = str(keys[count]) if count < len(keys) else ""
    reply = api.ListCellFiguresResponse(next_page_token=token)
    for step in steps(costs[:count]):
        Contest(view, keys[step]).tabulate(reply.cells)
    return reply


def _judge(
    view: BanditView, found: Survey, listed: Ints, cells: api.CellFigures, every_arm: bool
) -> tuple[Verdicts, bool]:
    """Compare the arms of the listed buckets, and of any other that might have a winner.

    The listed buckets' cells are added to `cells`. The flag says whether all had room.
    """
    verdicts, complete = Verdicts(len(found.keys), found.overall_leader), True
    fits = found.costs[listed].sum() <= CELLS_LISTED
    shallow = (
        MOST_PER_BUCKET if fits else max((CELLS_LISTED - _IN_DEPTH * _DEEP_CELLS) // len(listed), 2)
    )
    depths = (listed[:_IN_DEPTH], max(shallow, _DEEP_CELLS)), (listed[_IN_DEPTH:], shallow)
    unlisted = ~found.starved
    unlisted[listed] = False
    for places, most in (*depths, (np.flatnonzero(unlisted), 0)):
        for step in steps(found.costs[places]):
            contest = Contest(view, found.keys[places[step]], every_arm and most > 0)
            verdicts.add(places[step], contest)
            if most:
                complete &= contest.tabulate(cells, most)
    verdicts.conclude(~found.starved)
    return verdicts, complete


def _arms(view: BanditView, found: Survey, winners: Ints) -> Iterator[api.ArmFigures]:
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
        )


def _buckets(
    view: BanditView, found: Survey, listed: Ints, verdicts: Verdicts, lifts: dict[int, api.Lift]
) -> Iterator[api.BucketFigures]:
    unsettled = np.where(found.starved, api.BUCKET_STATUS_STARVED, api.BUCKET_STATUS_LEARNING)
    statuses = np.where(verdicts.settled, api.BUCKET_STATUS_SETTLED, unsettled)
    names = view.segments(found.keys[listed])
    traffic = float(found.totals[[TRIALS, PENDING]].sum()) or 1.0
    for index, place in paced(enumerate(listed), 8):
        key = int(found.keys[place])
        trials, successes, pending = found.totals[TRIALS:, place].tolist()
        led = trials > 0 and verdicts.leaders[place] >= 0
        yield api.BucketFigures(
            segment=None if names is None else names[index],
            hash_bucket=key if names is None else None,
            trials=trials,
            successes=successes,
            pending=pending,
            share=(trials + pending) / traffic,
            status=statuses[place].item(),
            leader=view.arm_names[verdicts.leaders[place]] if led else None,
            probability_best=float(verdicts.chances[place]) if led else None,
            expected_loss=float(verdicts.losses[place]) if led else None,
            differs=bool(verdicts.differing[place]),
            lift=lifts.get(key),
            contexts=view.context_samples(key),
        )
