"""Decisions made ahead of their requests, which count only once they are reported served."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from betabucket_server.model.arrays.types import Bytes
from betabucket_server.model.errors import Invalid
from betabucket_server.model.format import events
from betabucket_server.model.format.ids import BODY_LENGTH, fetched_ahead
from betabucket_server.service import exposures, selecting
from betabucket_server.service.columns import Contexts, NameLists
from betabucket_server.service.live import LiveBandit
from betabucket_server.service.updating import padded_ids

LONGEST_MAX_AGE = 3600.0
# A decision's window and horizon run from when it was made, so its time in stock shortens them.
SHARE_OF_WINDOW = 0.1
_TIME_TO_REPORT = 1.0  # seconds from serving a decision until the report has come, as a rule


class Prefetched(NamedTuple):
    served: selecting.Served | None  # None if the bandit cannot decide ahead for now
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
) -> Prefetched:
    if not 0 < max_age <= LONGEST_MAX_AGE:
        raise Invalid("max_age", f"give a time above 0 and up to {LONGEST_MAX_AGE:,.0f} seconds")
    served = selecting.select(live, selecting.Batch(contexts, ahead=True), candidates, exclude)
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
    if fits and settings.silence_fails and version < events.Served.since:
        # A replica of version 1 would not hold back the rewards for these, so it must stop first.
        live.commit(events.Served(now, np.empty((0, BODY_LENGTH), np.uint8)))
    return Prefetched(
        served if fits else None,
        max_age,
        settings.max_arm_share,
        units_matter=settings.exploration_ratio < 1 or settings.sticks,
        rewards_wait=settings.silence_fails,
    )


def report_served(live: LiveBandit, ids: Sequence[str]) -> None:
    if ids:
        count_served(live, padded_ids(live, ids))


def count_served(live: LiveBandit, ids: Bytes) -> None:
    """Write what an ordinary select would have written for these, which is often nothing."""
    with live.state as (bandit, _):
        as_of = bandit.now.sequence
        decisions, _codes = bandit.outcomes.decisions_of(ids, as_of)
    if live.shared and not decisions["tag"].all():
        live.catch_up()  # Another replica may have made them under settings that are news here.
    if bandit.revisions.any_counted_when_issued():
        live.commit(events.Served(live.now(), ids))
    arms = decisions["arm"][fetched_ahead(decisions)]
    if live.settings.silence == "failure":
        exposures.write_first_showings(live, bandit, arms, as_of, live.now())
    live.decisions_served += len(arms)
