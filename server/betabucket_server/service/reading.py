"""Arms and posteriors, a reply at a time. A token holds on any replica and across restarts."""

import re

import numpy as np

from betabucket_server.model import limits
from betabucket_server.model.arrays.extents import LENGTH, START, seek
from betabucket_server.model.arrays.types import NO_FLOATS, NO_INTS, Codes, Ints
from betabucket_server.model.choosing.selector import Selector
from betabucket_server.model.choosing.value.worth import NO_WORTHS, mean_values
from betabucket_server.model.errors import Invalid, quoted
from betabucket_server.model.state.bandit import Bandit
from betabucket_server.model.state.counts.planes import PENDING, TALLY_KEY, TRIALS
from betabucket_server.model.state.values.sums import AMOUNTS, LIFETIME
from betabucket_server.service.columns import Contexts, locate_question
from betabucket_server.service.live import LiveBandit

ARMS_PER_REPLY = 1000
CELLS_PER_REPLY = 5000


class ArmListing:
    def __init__(self, bandit: Bandit, numbers: Ints, token: str) -> None:
        self.names: list[str] = bandit.arms.names[numbers].tolist()
        self.records, self.token = bandit.arms.lifetime_records(numbers), token
        priors = bandit.priors.table(bandit.settings.prior)
        self.priors = priors.arm_terms[numbers]  # [arms, 4] terms
        if bandit.settings.prior.learned:  # An arm's fitted terms already hold its counts.
            self.priors[self.records["alpha"] == 0] = priors.newcomer
        failures = self.records["trials"] - self.records["successes"]
        self.failures = np.maximum(failures - bandit.cells.discounts.of_arms(numbers), 0)
        of_arms = {} if bandit.features is None else bandit.features.of_arms
        self.features = [of_arms.get(arm) for arm in numbers.tolist()]


class CellListing:
    def __init__(
        self,
        selector: Selector,
        now: float,
        buckets: Ints,
        arms: Ints,
        token: str,
        codes: Codes | None = None,
    ) -> None:
        bandit, self.token = selector.bandit, token
        self.buckets = None if bandit.features else buckets
        self.arms: list[str] = bandit.arms.names[arms].tolist()
        self.segments = None if bandit.segments is None else bandit.segments.names[buckets].tolist()
        # A list begins at each new bucket, and where the arms start again for the same one.
        firsts = np.flatnonzero(np.diff(buckets, prepend=-2) | (np.diff(arms, prepend=0) <= 0))
        lengths = np.diff(firsts, append=len(buckets))
        self.alphas, self.betas = selector.picker.shapes(buckets[firsts], lengths, arms, now, codes)
        places = bandit.cells.grid.find(buckets, arms)
        self.counts = np.zeros((3, len(arms)))  # trials, successes and pending
        self.counts[:, places >= 0] = bandit.cells.grid.values[TRIALS:, places[places >= 0]]
        self.value_sums, self.mean_values = np.empty((AMOUNTS, 0)), NO_FLOATS
        if bandit.values.in_use:
            age = bandit.revisions.age(now)
            self.value_sums = bandit.values.sums.read(buckets, arms, age)[LIFETIME]
            if (worths := selector.picker.worths.at(age)) is not NO_WORTHS:
                keys, listed = buckets[firsts], arms.astype(np.int32)
                if bandit.features is not None and codes is not None and len(arms):
                    keys = selector.picker.worths.keys(bandit.features.sets.layout, codes, age)
                self.mean_values = mean_values(keys, lengths, listed, worths)


def page_size(asked: int, limit: int) -> int:
    return min(asked or limit, limit)


def list_arms(live: LiveBandit, size: int, token: str) -> ArmListing:
    live.refresh()
    size = page_size(size, ARMS_PER_REPLY)
    with live.state as (bandit, _):
        return ArmListing(bandit, *_next_arms(bandit, size, token))


def _next_arms(bandit: Bandit, size: int, token: str) -> tuple[Ints, str]:
    first, _ = _position(bandit, "page_token", token)
    tags, numbers = bandit.arms.table["tag"], NO_INTS
    for start in range(first, len(tags), CELLS_PER_REPLY):
        numbers = np.append(numbers, start + np.flatnonzero(tags[start : start + CELLS_PER_REPLY]))
        if len(numbers) > size:
            break
    return numbers[:size], _token(bandit, numbers[size]) if len(numbers) > size else ""


def list_graduates(live: LiveBandit, size: int, cursor: str) -> ArmListing:
    live.refresh()
    with live.state as (bandit, _):
        last, _ = _position(bandit, "cursor", cursor)
        numbers = bandit.arms.graduates_after(last)[: page_size(size, ARMS_PER_REPLY)]
        places = bandit.arms.table["graduation"][numbers]
        return ArmListing(bandit, numbers, _token(bandit, places.max(initial=last)))


def bucket_posteriors(live: LiveBandit, context: Contexts, size: int, token: str) -> CellListing:
    """Every arm of each row's bucket, with data or without. Only a lone row may take pages."""
    if not (rows := context.rows):
        raise Invalid("context", "give at least one row")
    live.refresh()
    size = page_size(size, CELLS_PER_REPLY)
    with live.state as (bandit, selector):
        located = locate_question(bandit, context)
        arms, token = _next_arms(bandit, size, token)
        if rows > 1:
            limits.within("context", rows * len(arms), size, "cells", "send fewer rows", rows)
        buckets, listed = np.repeat(located.numbers, len(arms)), np.tile(arms, rows)
        listing = CellListing(selector, live.now(), buckets, listed, token, located.codes)
    if located.segments is not None:  # A segment not yet seen has a name but no number.
        listing.segments = [segment for segment in located.segments for _ in range(len(arms))]
    return listing


def all_posteriors(live: LiveBandit, size: int, token: str) -> CellListing:
    """Every cell with data. A reply may be short, or even empty, and not be the last."""
    live.refresh()
    size = page_size(size, CELLS_PER_REPLY)
    with live.state as (bandit, selector):
        grid = bandit.cells.grid
        row, column = _position(bandit, "page_token", token)
        rows = np.arange(row, min(row + size, grid.index.count))
        starts = grid.extents[rows, START]
        stops = starts + grid.extents[rows, LENGTH] * (grid.index.keys[rows] < TALLY_KEY)
        if len(rows):
            starts[0] = seek(grid.columns, starts[0], stops[0], column)
        # One cell more than fits tells where the next begins.
        ends = np.minimum(np.cumsum(stops - starts), size + 1)
        lengths = np.diff(ends, prepend=0)
        cell_rows = np.repeat(rows, lengths)
        places = np.arange(len(cell_rows)) + np.repeat(starts - (ends - lengths), lengths)
        if len(places) > size:
            token = _token(bandit, cell_rows[size], grid.columns[places[size]])
        else:
            token = _token(bandit, row + size) if row + size < grid.index.count else ""
        places, cell_rows = places[:size], cell_rows[:size]
        has_data = grid.values[TRIALS, places] + grid.values[PENDING, places] > 0
        arms = grid.columns[places[has_data]].astype(np.int64)
        return CellListing(selector, live.now(), grid.index.keys[cell_rows[has_data]], arms, token)


def _token(bandit: Bandit, first: int, second: int = 0) -> str:
    return f"{_incarnation(bandit)}-{first}-{second}"


def _position(bandit: Bandit, field: str, token: str) -> tuple[int, int]:
    if not token:
        return 0, 0
    if found := re.fullmatch(rf"{_incarnation(bandit)}-([0-9]{{1,15}})-([0-9]{{1,9}})", token):
        return int(found[1]), int(found[2])
    raise Invalid(field, f"{quoted(token)} is not from this bandit; start again without it")


def _incarnation(bandit: Bandit) -> str:
    """Tells a bandit from an earlier one of the same name."""
    return f"{int(bandit.revisions.table[0]['tag']) % 2**32:08x}"
