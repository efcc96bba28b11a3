"""Decisions made ahead of their requests, which count only once they are reported served."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from betabucket_server.model.arrays.types import Bytes, Records
from betabucket_server.model.errors import Invalid
from betabucket_server.model.format import events
from betabucket_server.model.format.decisions import fetched_ahead
from betabucket_server.model.format.ids import BODY_LENGTH
from betabucket_server.model.state.bandit import Bandit
from betabucket_server.service.columns import Contexts, NameLists
from betabucket_server.service.deciding import exposures, selecting
from betabucket_server.service.deciding.batch import Batch, Served
from betabucket_server.service.learning.updating import padded_ids
from betabucket_server.service.live import LiveBandit

LONGEST_MAX_AGE = 3600.0
# A decision's window and horizon run from when it was made, so its time in stock shortens them.
SHARE_OF_WINDOW = 0.1
_TIME_TO_REPORT = 1.0  # seconds from serving a decision until the report has come, as a rule


class Prefetched(NamedTuple):
    served: Served | None  # None if the bandit cannot decide ahead for now
    max_age: float
    max_arm_share: float
    units_matter: bool
    rewards_wait: bool


def prefetch(
    live: LiveBandit,
    contexts: Contexts,
    max_age: float,
    candidates: NameLists | None = None,
    exclude: NameLists | None = None,
    probabilities: bool = False,
) -> Prefetched:
    if not 0 < max_age <= LONGEST_MAX_AGE:
        raise Invalid("max_age", f"give a time above 0 and up to {LONGEST_MAX_AGE:,.0f} seconds")
    batch = Batch(contexts, ahead=True, max_age=max_age, probabilities=probabilities)
    served = selecting.select(live, batch, candidates, exclude)
    assert served is not None
    with live.state as (bandit, selector):
        settings, now, version = bandit.settings, live.now(), bandit.format_version
        time_to_reward = settings.attribution_window or settings.update_horizon
        max_age = min(max_age, SHARE_OF_WINDOW * time_to_reward)
        fits = settings.graduate_after is None or selector.stocked.admit(
            served.selection.decisions["arm"],
            room=settings.graduate_after - bandit.arms.table["exposures"],
            now=now,
            until=now + max_age + _TIME_TO_REPORT,
        )
    if fits and settings.counts_when_issued and version < events.Served.since:
        # A replica of version 1 could neither count these nor hold back their rewards.
        live.commit(events.Served(now, np.empty((0, BODY_LENGTH), np.uint8)))
    return Prefetched(
        served if fits else None,
        max_age,
        settings.max_arm_share,
        units_matter=settings.exploration_ratio < 1 or settings.sticks,
        rewards_wait=settings.silence_fails,
    )


def report_served(live: LiveBandit, texts: Sequence[str], over_cap_count: int = 0) -> None:
    """Write what ordinary selects would have written for these, which is often nothing."""
    if not 0 <= over_cap_count <= len(texts):
        raise Invalid("over_cap_count", "use a number from 0 to the number of ids")
    if not texts:
        return
    ids = padded_ids(live, texts)
    bandit, as_of, decisions = _recognised(live, ids)
    if live.shared and len(decisions) < len(ids):
        live.catch_up()  # Another replica may have made them under settings that are news here.
        bandit, as_of, decisions = _recognised(live, ids)
    # Only the replica that made a decision can log it, and it hears by the journal.
    for_another = live.log is not None and live.shared and not live.log.stock.issued_all(ids)
    counted = bandit.revisions.table["counts_when_issued"][decisions["revision"]]
    if counted.any() or (for_another and len(decisions)):
        live.commit(events.Served(live.now(), ids))
    elif live.log is not None:
        live.log.served(ids)
    arms = decisions["arm"]
    if live.settings.silence == "failure":
        exposures.write_first_showings(live, bandit, arms, as_of, live.now())
    live.decisions_served += len(arms)
    live.decisions_over_cap += min(over_cap_count, len(arms))


def _recognised(live: LiveBandit, ids: Bytes) -> tuple[Bandit, int, Records]:
    """The state, its sequence, and those of the decisions that it knows as fetched ahead."""
    with live.state as (bandit, _):
        decisions, _codes = bandit.outcomes.decisions_of(ids, bandit.now.sequence)
        return bandit, bandit.now.sequence, decisions[fetched_ahead(decisions)]
