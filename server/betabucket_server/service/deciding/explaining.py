"""What an id stands for and what became of it, from the id and the ledger alone."""

import math
from enum import Enum, auto
from typing import NamedTuple

from betabucket_server.model.arrays.types import Records
from betabucket_server.model.buckets import Hashed
from betabucket_server.model.errors import Invalid, quoted
from betabucket_server.model.format.decisions import (
    ASSIGNED,
    GROUPS,
    KIND_SHIFT,
    NONE,
    fetched_ahead,
)
from betabucket_server.model.state.decisions.outcomes import Outcomes
from betabucket_server.model.state.revisions import schedule
from betabucket_server.service.learning.updating import padded_ids
from betabucket_server.service.live import LiveBandit


class State(Enum):
    PENDING = auto()
    COUNTED = auto()
    EXPIRED = auto()
    RETRACTED = auto()
    WITHDRAWN = auto()


class Explanation(NamedTuple):
    arm: str
    segment: str | None
    hash_bucket: int | None
    decided_at: float
    explored: bool
    assigned: bool
    position: int
    state: State
    reward: float | None
    value: float | None
    expires_at: float
    settings_version: int


def explain(live: LiveBandit, id: str) -> Explanation:
    padded = padded_ids(live, [id])
    with live.state as (bandit, _):
        outcomes = bandit.outcomes
        decisions, _codes = outcomes.decisions_of(padded, bandit.now.sequence)
        decision = decisions[0]
        if not decision["tag"]:
            why = "or its arm or segment has since been reset or forgotten"
            raise Invalid("id", f"{quoted(id)} is not an id of {live.name}, {why}")
        schedule(decisions, outcomes.revisions.table)
        state, reward = _outcome(outcomes, decisions, live.now())
        total = math.nan if reward is None else outcomes.values.totals.standing(decisions).item()
        arm, bucket = int(decision["arm"]), int(decision["bucket"])
        assigned = bool(decision["serial"] >> KIND_SHIFT == ASSIGNED)
        return Explanation(
            arm="" if arm == NONE else bandit.arms.names[arm],
            segment=None if bandit.segments is None else bandit.segments.names[bucket],
            hash_bucket=bucket if isinstance(bandit.buckets, Hashed) else None,
            decided_at=float(decision["time"]),
            explored=not assigned and int(decision["tally"]) < GROUPS,
            assigned=assigned,
            position=int(decision["place"]),
            state=state,
            reward=reward,
            value=None if math.isnan(total) else total,
            expires_at=float(decision["deadline"]),
            settings_version=int(decision["revision"]) + 1,
        )


def _outcome(outcomes: Outcomes, one: Records, now: float) -> tuple[State, float | None]:
    ledger, terms = outcomes.ledger, outcomes.revisions.table[one["revision"].item()]
    (shown,), (retracted,) = ledger.standing(one)
    reward = ledger.highest_rewards(one).item() if ledger.reported(one).item() else None
    if now > one["deadline"].item():
        return State.EXPIRED, None
    if retracted:
        return State.RETRACTED, None
    if not shown:
        is_withdrawn = terms["counts_when_issued"] and not fetched_ahead(one).item()
        return State.WITHDRAWN if is_withdrawn else State.PENDING, reward
    if now < one["closes_at"].item() or (reward is None and not terms["silence_fails"]):
        return State.PENDING, reward
    return State.COUNTED, reward or 0.0
