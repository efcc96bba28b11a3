"""One analysis of a running bandit, from its cells to its findings."""

import math
import re
from dataclasses import dataclass

import numpy as np

from betabucket_server.analysis import pool
from betabucket_server.analysis.answers import Standing, answers
from betabucket_server.analysis.comparison import MOST_PER_BUCKET, CellTable, contest, tabulate
from betabucket_server.analysis.diagnostics import Symptoms, faults
from betabucket_server.analysis.figures import (
    ArmFigures,
    BucketFigures,
    BucketStatus,
    Finding,
    Lift,
    Summary,
    Timeline,
    UpdateCounts,
)
from betabucket_server.analysis.lift import compare_sides
from betabucket_server.analysis.reader import Reader
from betabucket_server.analysis.survey import Survey, bucket_keys, survey
from betabucket_server.analysis.throttle import slices, steps
from betabucket_server.analysis.verdicts import Verdicts
from betabucket_server.model.arrays.types import Flags, Ints
from betabucket_server.model.buckets import Hashed
from betabucket_server.model.errors import Invalid, NotFound, quoted
from betabucket_server.model.state.cells import PENDING, TRIALS, WEIGHED_TRIALS
from betabucket_server.model.state.ledger import Status
from betabucket_server.service.columns import Contexts, locate
from betabucket_server.service.live import LiveBandit

MOST_BUCKETS = 20_000
MOST_ARMS = 10_000
CELLS_LISTED = 60_000
_CELLS_OF_LISTED_BUCKETS = 10_000_000  # bounds the work where most arms are untried in most buckets
_IN_DEPTH, _DEEP_CELLS = 40, 500  # The busiest buckets list more, for a heat map with few holes.


@dataclass(slots=True)
class Analysis:
    summary: Summary
    findings: list[Finding]
    arms: list[ArmFigures]
    buckets: list[BucketFigures]
    cells: list[CellTable]
    complete: bool
    timeline: Timeline


def analyze(live: LiveBandit, context: Contexts | None = None, busiest: int = 0) -> Analysis:
    reader = Reader(live)
    keys, tallied = bucket_keys(reader)
    chosen = None if context is None else _bucket_of(reader, context)
    unseen = chosen is not None and chosen not in keys
    found = survey(reader, np.append(keys, chosen or 0) if unseen else keys)
    counted = found.keys != chosen if unseen else np.ones(len(keys), np.bool_)
    if chosen is None:
        affordable = int(np.searchsorted(np.cumsum(found.costs), _CELLS_OF_LISTED_BUCKETS)) + 1
        listed = np.arange(min(busiest or MOST_BUCKETS, MOST_BUCKETS, affordable, len(keys)))
    else:
        listed = np.flatnonzero(found.keys == chosen)

    verdicts, cells = _judge(reader, found, listed, every_arm=chosen is not None)
    settled, differing = verdicts.settled_and_differing(~found.starved)
    lift, sample_ratio, lifts = compare_sides(reader, tallied, found.keys[listed])

    rule, outcomes = reader.bandit.definition.buckets, reader.bandit.outcomes
    table, traffic = reader.arms[reader.exists], found.totals[TRIALS] + found.totals[PENDING]
    leader, winners = found.overall_leader, np.unique(verdicts.leaders[settled | differing])
    most = traffic[settled].sum() > traffic.sum() / 2
    if most and len(winners) == 1 and not found.overall_settled:
        # The only arm to have won anywhere, and most traffic at that, outranks a thin, lucky one.
        leader, differing = int(winners[0]), np.zeros_like(differing)
    sweeps = bool(len(keys) and np.all((settled & (verdicts.leaders == leader))[counted]))
    trials, successes, pending = found.totals[TRIALS:].sum(axis=1).tolist()
    summary = Summary(
        made_at=reader.now,
        trials=trials,
        successes=successes,
        pending=pending,
        arms=len(table),
        buckets=len(keys),
        settled=int(settled.sum()),
        learning=int((~found.starved & ~settled).sum()),
        starved=int((found.starved & counted).sum()),
        differing=int(differing.sum()),
        occupancy=int((traffic > 0).sum()) / rule.count if isinstance(rule, Hashed) else None,
        overall_leader=None if leader is None else reader.arm_names[leader],
        overall_settled=found.overall_settled or sweeps,
        lift=lift,
        sample_ratio=sample_ratio,
        cold_start=pool.cold_start(table, reader.now),
        concentration=pool.concentration(table["trials"] + table["pending"]),
        updates=UpdateCounts(*(int(outcomes.status_counts[status]) for status in Status)),
    )
    arms, timeline = _arms(reader, found, verdicts.leaders[settled]), pool.timeline(reader)
    symptoms = Symptoms(
        summary,
        timeline,
        reader.settings,
        noun="bucket" if isinstance(rule, Hashed) else "segment",
        trials_per_cell=float(found.totals[WEIGHED_TRIALS].sum())
        / max(int(found.contenders[traffic > 0].sum()), 1),
        first_shown_at=float(table["first_shown_at"].min(initial=math.inf)),
        last_reward_at=outcomes.last_reward_at,
        collisions=live.context_samples.collisions(),
    )
    likely = verdicts.likely(~found.starved & ~settled & (found.contenders > 1))
    pool_names = reader.arm_names[np.flatnonzero(reader.active)].tolist()
    standing = Standing(
        summary, arms, pool_names, symptoms.noun, likely, reader.settings.exploration_ratio
    )
    whole = chosen is not None or len(listed) == len(keys)
    return Analysis(
        summary,
        answers(standing) + faults(symptoms),
        arms,
        _buckets(live, reader, found, listed, verdicts, (settled, differing), lifts),
        cells,
        whole and all(each.complete for each in cells),
        timeline,
    )


def cell_page(live: LiveBandit, token: str) -> tuple[list[CellTable], str]:
    """The cells of the next buckets in order of their numbers, and the token for the rest."""
    if not re.fullmatch("[0-9]{0,10}", token):
        raise Invalid("page_token", f"{quoted(token)} is not one of ours; start again without it")
    reader = Reader(live)
    keys = bucket_keys(reader)[0]
    keys = keys[keys >= int(token or 0)][: CELLS_LISTED + 1]
    costs = reader.lengths(keys) + np.count_nonzero(reader.active)
    count = int(np.searchsorted(np.cumsum(costs), CELLS_LISTED)) + 1
    count = min(count, CELLS_LISTED)
    tables = [tabulate(reader, contest(reader, keys[step])) for step in steps(costs[:count])]
    return tables, str(keys[count]) if count < len(keys) else ""


def _bucket_of(reader: Reader, context: Contexts) -> int:
    if context.rows != 1:
        raise Invalid("context", f"give one row, not {context.rows}")
    with reader.lock:
        located = locate(reader.bandit, context, by_number=True)
    if located.segments is not None and located.numbers[0] < 0:
        raise NotFound("context", f"the segment {quoted(located.segments[0])} has not been seen")
    return int(located.numbers[0])


def _judge(
    reader: Reader, found: Survey, listed: Ints, every_arm: bool
) -> tuple[Verdicts, list[CellTable]]:
    """Compare the arms of the listed buckets, and of any other that might have a winner."""
    verdicts, tables = Verdicts(len(found.keys), found.overall_leader), []
    fits = found.costs[listed].sum() <= CELLS_LISTED
    shallow = (
        MOST_PER_BUCKET if fits else max((CELLS_LISTED - _IN_DEPTH * _DEEP_CELLS) // len(listed), 2)
    )
    depths = (listed[:_IN_DEPTH], max(shallow, _DEEP_CELLS)), (listed[_IN_DEPTH:], shallow)
    unlisted = ~found.starved
    unlisted[listed] = False
    for places, most in (*depths, (np.flatnonzero(unlisted), 0)):
        for step in steps(found.costs[places]):
            result = contest(reader, found.keys[places[step]], every_arm and most > 0)
            verdicts.add(places[step], result)
            if most:
                tables.append(tabulate(reader, result, most, every_arm))
    return verdicts, tables


def _arms(reader: Reader, found: Survey, winners: Ints) -> list[ArmFigures]:
    table, numbers = reader.arms, np.flatnonzero(reader.exists)
    traffic, wins = table["trials"] + table["pending"], np.bincount(winners, minlength=len(table))
    shares = traffic / (traffic.sum() or 1)
    busiest = numbers[np.argsort(-traffic[numbers], kind="stable")[:MOST_ARMS]]
    columns = (reader.arm_names, reader.active, table["trials"], table["successes"], shares)
    return [
        ArmFigures(name, active, trials, successes, share, _known(rate), won)
        for some in slices(busiest.tolist(), 64)
        for name, active, trials, successes, share, rate, won in zip(
            *(column[list(some)].tolist() for column in (*columns, found.adjusted_rates, wins)),
            strict=True,
        )
    ]


def _buckets(
    live: LiveBandit,
    reader: Reader,
    found: Survey,
    listed: Ints,
    verdicts: Verdicts,
    flags: tuple[Flags, Flags],
    lifts: dict[int, Lift],
) -> list[BucketFigures]:
    settled, differing = flags
    statuses = np.select(
        [settled, found.starved],
        [BucketStatus.SETTLED, BucketStatus.STARVED],
        BucketStatus.LEARNING,
    )
    names = reader.segments(found.keys[listed])
    traffic = float(found.totals[[TRIALS, PENDING]].sum()) or 1.0

    def figures(index: int) -> BucketFigures:
        place = listed[index]
        key, (trials, successes, pending) = (
            int(found.keys[place]),
            found.totals[TRIALS:, place].tolist(),
        )
        led = trials > 0 and verdicts.leaders[place] >= 0
        return BucketFigures(
            segment=None if names is None else names[index],
            hash_bucket=key if names is None else None,
            trials=trials,
            successes=successes,
            pending=pending,
            share=(trials + pending) / traffic,
            status=BucketStatus(statuses[place]),
            leader=reader.arm_names[verdicts.leaders[place]] if led else None,
            probability_best=float(verdicts.chances[place]) if led else None,
            expected_loss=float(verdicts.losses[place]) if led else None,
            differs=bool(differing[place]),
            lift=lifts.get(key),
            contexts=live.context_samples.of(key),
        )

    return [figures(index) for some in slices(range(len(listed)), 8) for index in some]


def _known(value: float) -> float | None:
    return None if math.isnan(value) else value
