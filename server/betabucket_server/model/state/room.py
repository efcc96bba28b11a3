"""Which rows of a call would take a bandit past a limit. What exists can always be added to.

The first rows get what room is left. This is checked before a write and not in the fold, so calls
that are in flight together can pass the limit on cells by a little.
"""

from collections.abc import Sequence

import numpy as np

from betabucket_server.model import limits
from betabucket_server.model.arrays.types import Flags, Ints, Records
from betabucket_server.model.format.decisions import NONE
from betabucket_server.model.state.bandit import Bandit


def shares_used(bandit: Bandit) -> dict[str, float]:
    """How much of each of its limits a bandit has used, from 0 to 1."""
    feature_sets = 0 if bandit.features is None else len(bandit.features.sets.all) - 1
    return {
        "arms": len(bandit.arms) / limits.ARMS,
        "segments": len(bandit.segments or ()) / limits.SEGMENTS,
        "cells": bandit.cells.grid.size / limits.CELLS,
        "units": bandit.outcomes.units.size / limits.UNIT_BYTES,
        "settings": len(bandit.revisions.table) / limits.REVISIONS,
        "features": feature_sets / limits.FEATURE_CHANGES,
    }


def segments_past_limit(bandit: Bandit, names: Sequence[str] | None, numbers: Ints) -> Flags:
    """Mark the rows whose segments are new, with the number -1, and have no room."""
    past = np.zeros(len(numbers), np.bool_)
    if bandit.segments is None or names is None:
        return past
    room = max(limits.SEGMENTS - len(bandit.segments), 0)
    if len(rows := np.flatnonzero(numbers < 0)) > room:
        past[rows] = _order_of_arrival(np.array(names, object)[rows]) >= room
    return past


def cells_past_limit(bandit: Bandit, buckets: Ints, arms: Ints, counted: Flags) -> Flags:
    """Mark those of the counted rows whose cells are new, and have no room."""
    grid, past = bandit.cells.grid, np.zeros(len(arms), np.bool_)
    rows = np.flatnonzero(counted & (grid.find(buckets, arms) < 0))
    past[rows] = _order_of_arrival(buckets[rows] << 24 | arms[rows]) >= limits.CELLS - grid.size
    return past


def decisions_past_limit(bandit: Bandit, decisions: Records) -> Flags:
    buckets, arms = decisions["bucket"].copy(), decisions["arm"].astype(np.int64)
    return cells_past_limit(bandit, buckets, arms, (decisions["tag"] != 0) & (arms != NONE))


def _order_of_arrival(keys: Records) -> Ints:
    """For each key, how many distinct keys came before its first appearance."""
    places: dict[object, int] = {}
    return np.array([places.setdefault(key, len(places)) for key in keys.tolist()], np.int64)
