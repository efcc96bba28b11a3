"""A select by number, and the arms that it may be given."""

from dataclasses import dataclass

import numpy as np

from betabucket_server.model import limits
from betabucket_server.model.arrays.compiler import kernel
from betabucket_server.model.arrays.types import NO_INTS, Codes, Floats, Ints, Records
from betabucket_server.model.choosing.lists.placing import Arrangement
from betabucket_server.model.choosing.picking import Lists
from betabucket_server.model.format.decisions import NONE
from betabucket_server.model.format.ids import id_length
from betabucket_server.model.format.placements import PLACEMENT_CODES
from betabucket_server.model.format.records import ArmState
from betabucket_server.model.state.bandit import Bandit

NO_LISTS = Lists(NO_INTS, NO_INTS)


@dataclass(slots=True)
class Request:
    """A batch, by number. Arms and buckets that have no number are -1."""

    buckets: Ints
    candidates: Lists | None = None
    excluded: Lists = NO_LISTS
    units: list[str] | None = None
    top: int | None = None  # set for lists
    floors: Floats | None = None  # the rate that a row's draws must pass
    codes: Codes | None = None  # of the contexts, under `Features`
    assigned: Ints | None = None  # each row's arm, if the caller has chosen it
    arrangement: Arrangement = None  # of a list's arms
    probabilities: bool = False  # whether to work them out. Lists have none
    stated_probabilities: Floats | None = None  # of the assigned arms


def eligible_arms(bandit: Bandit, request: Request, now: float) -> tuple[Lists, Lists]:
    """Return the arms offered and those still to be excluded. Refuses too large a request."""
    candidates, excluded = request.candidates, request.excluded
    if candidates is None:
        offered = Lists(bandit.arms.young(bandit.settings, now), NO_INTS)
    else:
        table, age = bandit.arms.table, bandit.settings.max_arm_age or np.inf
        offered = Lists(_only_active(candidates.arms, table, age, now), candidates.bounds)
    if len(excluded.arms) and not len(excluded.bounds):
        kept = np.where(np.isin(offered.arms, excluded.arms), NONE, offered.arms)
        offered, excluded = Lists(kept, offered.bounds), NO_LISTS
    rows, advice = len(request.buckets), "send fewer rows"
    count = len(offered.arms) * (1 if len(offered.bounds) else rows)
    limits.within("contexts", count, limits.DRAWS, "draws", advice, rows)
    count = rows * (request.top or 1)
    limits.within("contexts", count, limits.DECISIONS, "decisions", advice, rows)
    if request.codes is not None:
        listed = request.top is not None
        length = id_length(request.codes.shape[1] + listed * PLACEMENT_CODES)
        count = (count + rows * listed) * length
        limits.within("contexts", count, limits.ID_CHARACTERS, "characters of ids", advice, rows)
    return offered, excluded


@kernel
def _only_active(numbers: Ints, arms: Records, max_age: float, now: float) -> Ints:
    kept = np.full(len(numbers), NONE)
    for i, number in enumerate(numbers):
        active = number >= 0 and arms[number].state == ArmState.ACTIVE.value
        if active and now < arms[number].added_at + max_age:
            kept[i] = number
    return kept
