"""The parts of a snapshot. "core" has all that is small; the rest are "<kind>/<number>"."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct, field

from betabucket_server.model.arrays.expiring import Generation
from betabucket_server.model.arrays.grid import Grid, Layout, Piece
from betabucket_server.model.arrays.grid_copy import SavedRows, restored
from betabucket_server.model.arrays.types import (
    NO_FLOATS,
    Bytes,
    Codes,
    Floats,
    Ints,
    Records,
    Words,
)
from betabucket_server.model.buckets import Buckets, Features
from betabucket_server.model.errors import Unreadable
from betabucket_server.model.format import codec
from betabucket_server.model.format.events import Pairs, Shown, Stuck
from betabucket_server.model.settings import Settings

# The rows, trials, successes and any values of a `record`: they tell a repeat from a reused key.
Totals = tuple[int | float, ...]


class Definition(Struct, frozen=True):
    """The bandit as it was created."""

    first_buckets: Buckets = field(name="buckets")
    first_settings: Settings
    created_at: float
    secret: Words  # keys the ids' checks
    salt: int  # makes the control group this bandit's own
    knows_places: bool = False  # Version 0.1.0 counted all the places of a list alike.


class Moment(Struct):
    """Where the fold stands, and what is in force there."""

    sequence: int
    time: float
    settings: Settings
    buckets: Buckets
    version: int = 1  # of the stored format, that what has been folded needs
    weighs_places: bool = False  # whether `position_weights` has taken effect

    def require_version(self, version: int) -> None:
        """Note, for good, that the state holds something that older readers would get wrong."""
        self.version = max(self.version, version)


class Followed(Struct, frozen=True):
    """The buckets whose history is kept, in order, and from when on each one's is whole."""

    buckets: Ints
    since: Ints


class SavedHistory(Struct):
    counted_statuses: Ints  # `status_counts`, when a minute last closed
    whole_since: int = 0  # Before it there are only totals by arm, in bins of `earlier_width`.
    earlier_width: int = 0
    halvings: int = 0
    bucket_halvings: int = 0
    followed: Followed | None = None


class ArmPast(Struct, frozen=True):
    """What is known of an arm that has been renamed or reopened, beside its record."""

    names: tuple[tuple[int, str], ...] = ()  # each former one, after the sequence that ended it
    # The record's own count from the last reopening, as graduation does.
    added_at: float | None = None
    exposures: int = 0


class SavedValues(Struct):
    present: int = 0  # These two are the `Ladder` of "values-bins".
    halvings: int = 0
    waiting: list[float] = []  # the closing time of each "values-waiting-<i>"


class RecordReceipt(NamedTuple):
    """When a `record` with a kept key counted. It stays after that is undone."""

    as_of: int
    revision: int
    time: float


class Core(Struct):
    definition: Definition
    now: Moment
    revisions: Records
    status_counts: Ints
    history_start: int
    history_width: int
    origins: Floats
    graduations: int = 0
    forgotten_arms: Codes | None = None  # Hashes. A reader of version 1 passes over them.
    next_sweep: float = 0.0
    last_reward_at: float | None = None
    pooled_origins: Floats = field(default_factory=lambda: NO_FLOATS)
    kept_keys: dict[str, Totals] = {}
    record_receipts: dict[str, RecordReceipt] = {}
    slices: list[tuple[float, int]] = []  # closing time and released rows of each "window-<i>"
    history: SavedHistory | None = None
    sticky_for: Floats | None = None  # by revision, if any has it
    arm_pasts: dict[int, ArmPast] = {}  # by number
    added_segments: dict[str, int] = {}  # the sequence that declared each
    values: SavedValues | None = None


class RosterPiece(Struct):
    names: Sequence[str]
    table: Records


class LedgerBlock(Struct):
    key: int
    block: Records = field(name="page")
    fractions: Piece


class SavedUnits(Struct):
    """A generation of units, and the id that each holds."""

    keys: Ints
    ids: Bytes
    closes_at: float  # when it takes no more
    expires_at: float
    changed: int  # the sequence of the event that last added to it


class FeatureSet(Struct, frozen=True):
    """The features that a bandit had from one revision on."""

    first_revision: int
    buckets: Features
    slots: tuple[int, ...]  # of its columns. A feature keeps its slot, and no other ever has it


class Streak(Struct):
    """The latest outcomes, as far back as they are all of one kind."""

    kind: int = 0
    length: int = 0
    trials: float = 0.0  # of all outcomes so far, the streak's included
    successes: float = 0.0
    raised: float = 0.0  # the part of those that came after their trials
    kept_since: float | None = None  # if it is being kept back from the estimator
    due_at: float = math.inf
    missed: float = 0.0  # how many outcomes of the other kind it lacks
    answered: bool = False  # whether any of those has come


class SavedFeatures(Struct):
    sets: list[FeatureSet]
    of_arms: dict[int, dict[str, str]] = {}
    texts: dict[int, dict[int, str]] = {}  # of common values, by slot and code
    estimator: dict[str, Records] = {}
    waiting: list[tuple[float, int, int]] = []  # closing time, set, released rows of "waiting-<i>"
    kept_back: list[tuple[float, int, int]] = []  # likewise, of "kept-<i>"
    streak: Streak = field(default_factory=Streak)
    undone: dict[int, tuple[float, float]] = {}  # by arm: trials and successes still learned


class SavedPositions(Struct):
    counts: Floats
    fitted_on: tuple[float, float]
    curve: Floats | None


_FORMS: dict[str, Any] = {
    "arms": RosterPiece,
    "segments": RosterPiece,
    "cells": SavedRows,
    "pooled": SavedRows,
    "history": SavedRows,
    "window": SavedRows,
    "values": SavedRows,
    "discounts": SavedRows,
    "armdiscounts": Floats,
    "positions": SavedPositions,
    "contexts": dict[int, list[Pairs]],
    "features": SavedFeatures,
    "estimator": Records,
    "waiting": SavedRows,
    "kept": SavedRows,
    "ledger": LedgerBlock,
    "receipts": Generation[list[Shown | Stuck]],
    "units": SavedUnits,
    "holders": Generation[int],
    "withdrawals": Generation[list[int]],
    "keys": Generation[Totals],
}


class Snapshot(NamedTuple):
    core: Core
    payloads: Mapping[str, Mapping[int, bytes]]  # by kind and number

    def parts(self, kind: str) -> dict[int, Any]:
        """Decode the parts of one kind, in the order of their numbers."""
        form, payloads = _FORMS[_family(kind)], sorted(self.payloads.get(kind, {}).items())
        return {number: codec.decode(payload, form) for number, payload in payloads}

    def grid(self, kind: str, layout: Layout | int) -> Grid:
        return restored(layout, self.parts(kind).values())

    def roster(self, kind: str, dtype: np.dtype[Any]) -> tuple[list[str], Records]:
        saved = self.parts(kind).values()
        names = [name for piece in saved for name in piece.names]
        return names, np.concatenate([np.empty(0, dtype), *(piece.table for piece in saved)])


def read(parts: Mapping[str, bytes]) -> Snapshot:
    core = codec.decode(parts["core"], Core)
    by_kind: dict[str, dict[int, bytes]] = defaultdict(dict)
    for name in parts.keys() - {"core"}:
        kind, _, number = name.partition("/")
        if _family(kind) not in _FORMS:
            raise Unreadable(f"its snapshot has the unknown part {name!r}")
        by_kind[kind][int(number)] = parts[name]
    return Snapshot(core, by_kind)


def _family(kind: str) -> str:
    return kind.partition("-")[0]
