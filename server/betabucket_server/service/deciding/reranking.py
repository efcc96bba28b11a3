"""Exploration in a list that the caller has ranked. Both forms are a select with floors."""

from itertools import count

import numpy as np

from betabucket_server.model.arrays.types import Flags, Floats, Ints
from betabucket_server.model.choosing.draws import rates_of
from betabucket_server.model.choosing.lists import reranking
from betabucket_server.model.choosing.picking import Lists
from betabucket_server.model.choosing.request import Request
from betabucket_server.model.errors import Invalid, require_length
from betabucket_server.model.format.decisions import NONE
from betabucket_server.model.state.bandit import Bandit
from betabucket_server.service.columns import NameLists, rows_holding
from betabucket_server.service.deciding.batch import Batch, Served
from betabucket_server.service.deciding.serving import serve
from betabucket_server.service.live import LiveBandit

_LARGEST = 1e100  # so that no sum or product of scores overflows


def fill_slot(live: LiveBandit, batch: Batch, items: NameLists, slot: int) -> Served | None:
    """Give one position of each list to an active arm that is not in that list."""
    if not batch.contexts.rows:
        return None
    items = _by_row(items, batch.contexts.rows)

    def number(bandit: Bandit, buckets: Ints) -> Request:
        settings, listed = bandit.settings, items.numbered(bandit.arms, len(buckets))
        if slot <= settings.protected_slots:
            text = f"use a position after {settings.protected_slots}, or lower protected_slots"
            raise Invalid("slot", f"{slot} is protected; {text}")
        _check_distinct(items, listed)
        # No draw is above 1, so a list that has no such position gets no arm.
        floors = np.where((items.lengths >= slot) & (settings.max_explored > 0), 0.0, 1.0)
        return Request(buckets, None, listed, batch.units, 1, floors, arrangement=slot)

    return serve(live, batch, number, exclude=items)


def rescore(
    live: LiveBandit, batch: Batch, items: NameLists, scores: Floats, weight: float
) -> Served | None:
    """Move up the arms whose draws are furthest above the mean of their list's scores."""
    require_length("scores", len(scores), items.size)
    if not 0 <= weight <= _LARGEST:
        raise Invalid("weight", f"{weight} is out of range; use a finite number from 0 up")
    if not batch.contexts.rows:
        return None
    shared, items = not len(items.lengths), _by_row(items, batch.contexts.rows)
    scores = np.tile(scores, batch.contexts.rows) if shared else scores
    unit = _unit_of_draws(live)

    def number(bandit: Bandit, buckets: Ints) -> Request:
        listed, settings = items.numbered(bandit.arms, len(buckets)), bandit.settings
        if len(bad := np.flatnonzero(~(np.abs(scores) <= _LARGEST))):
            raise Invalid("scores", "every score must be finite", rows_holding(listed, bad))
        _check_distinct(items, listed)
        protected, means = settings.protected_slots, reranking.mean_scores(scores, listed.bounds)
        index_in_list = np.arange(len(scores)) - np.repeat(listed.bounds[:-1], items.lengths)
        movable = Lists(np.where(index_in_list < protected, NONE, listed.arms), listed.bounds)
        top = settings.max_explored if weight else 0

        def place(lengths: Ints, arms: Ints, ranks: Ints, stays: Flags | bool) -> Ints:
            lifts = weight * (unit * rates_of(ranks) - np.repeat(means, lengths))
            lifts[stays] = 0
            return reranking.place(
                listed.arms, scores, listed.bounds, protected, lengths, arms, lifts
            )

        return Request(
            buckets, movable, units=batch.units, top=top, floors=means / unit, arrangement=place
        )

    return serve(live, batch, number, candidates=items)


def _unit_of_draws(live: LiveBandit) -> float:
    """Under the goal of value a draw is a value per decision, and so is compared with scores."""
    if live.settings.goal != "value":
        return 1.0
    with live.state as (bandit, selector):
        return selector.picker.worths.at(bandit.revisions.age(live.now())).unit


def _by_row(items: NameLists, rows: int) -> NameLists:
    """Give each row its own copy of a list that is shared."""
    if len(items.lengths):
        return items
    items.check_size(items.size * rows, rows)
    indexes = np.tile(items.spread(np.arange(len(items.names))), rows)
    return NameLists(items.field, items.names, np.full(rows, items.size), indexes)


def _check_distinct(items: NameLists, listed: Lists) -> None:
    first_places: dict[str, int] = {}
    codes = np.fromiter(map(first_places.setdefault, items.names, count()), np.int64)
    repeating = reranking.rows_that_repeat(items.spread(codes), listed.bounds, len(codes))
    if len(repeating):
        raise Invalid("items", "an item is in the list twice; list each once", repeating)
