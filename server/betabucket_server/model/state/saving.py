"""A bandit as named parts, and back. These structures are part of the stored format.

Large tables are cut into pieces, and the parts that can be told not to have changed are left out.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack, closing
from copy import copy
from itertools import chain
from typing import Any, TypeVar

import numpy as np
from msgspec import Struct

from betabucket_server.model.arrays.expiring import Generation, Recent
from betabucket_server.model.arrays.grid import PIECE, Grid
from betabucket_server.model.arrays.grid_copy import GridCopy, SavedRows, restored
from betabucket_server.model.arrays.roster import Roster
from betabucket_server.model.arrays.types import NO_FLOATS, Floats, Ints, Records
from betabucket_server.model.buckets import Segments
from betabucket_server.model.format import codec
from betabucket_server.model.format.events import Shown
from betabucket_server.model.state.arms import ARM, Arms
from betabucket_server.model.state.bandit import Bandit, Definition
from betabucket_server.model.state.cells import PLANES, Cells
from betabucket_server.model.state.history import NARROWEST, History
from betabucket_server.model.state.ledger import Ledger, SavedPage, Status
from betabucket_server.model.state.outcomes import (
    KEY_LIFETIME,
    WITHDRAWAL_TIME,
    Moment,
    Outcomes,
    Totals,
)
from betabucket_server.model.state.revisions import REVISION, Revisions
from betabucket_server.model.state.segments import SEGMENT, SegmentRoster
from betabucket_server.model.state.windows import Slice, Windows

Part = TypeVar("Part")


class Core(Struct):
    """The part named "core". Every other is named "<kind>/<number>"."""

    definition: Definition
    now: Moment
    revisions: Records
    status_counts: Ints
    history_start: int
    history_width: int = NARROWEST
    origins: Floats = NO_FLOATS
    graduations: int = 0
    next_sweep: float = 0.0
    last_reward_at: float | None = None
    kept_keys: dict[str, Totals] = {}
    slices: list[tuple[float, int]] = []  # closing time and released rows of each "window-<i>"


class RosterPiece(Struct):
    names: list[str]
    table: Records


def create(definition: Definition, arms: Sequence[str], tag: int) -> Bandit:
    settings, time = definition.first_settings, definition.created_at
    settings.check()
    revisions = Revisions(np.empty(0, REVISION))
    revisions.add(settings, tag, 0, time)
    statuses = np.zeros(len(Status) + 1, np.int64)
    core = Core(definition, Moment(0, time, settings), revisions.table, statuses, int(time))
    bandit = _assemble(core, {})
    bandit.arms.check_admission(arms)
    bandit.arms.admit(arms, None, tag, 0, time)
    if bandit.segments is not None:
        bandit.segments.add(bandit.segments.rule.names, tag, 0)
    return bandit


def capture(
    bandit: Bandit, since: int = -1, pause: Callable[[], None] = lambda: None
) -> dict[str, Any]:
    """Copy the state as it is now, for `codec.encode` to turn into bytes at leisure.

    A part is None if it has not changed after the sequence `since`. The bandit may change in a
    `pause`.
    """
    slices = bandit.outcomes.windows.slices.values()
    grids = {"cells": bandit.cells.grid, "history": bandit.history.grid}
    grids |= {f"window-{i}": each.grid for i, each in enumerate(slices)}
    parts = _all_but_grids(bandit, since)
    with ExitStack() as open_copies:
        copies = [open_copies.enter_context(closing(GridCopy(grid))) for grid in grids.values()]
        for kind, each in zip(grids, copies, strict=True):
            parts |= {f"{kind}/{n}": saved for n, saved in enumerate(each.finish(pause))}
    return parts


def _all_but_grids(bandit: Bandit, since: int) -> dict[str, Any]:
    outcomes, history = bandit.outcomes, bandit.history
    slices = outcomes.windows.slices
    kinds: dict[str, Iterable[tuple[int, Any]]] = {
        "arms": _roster_pieces(bandit.arms),
        "segments": () if bandit.segments is None else _roster_pieces(bandit.segments),
        "ledger": outcomes.ledger.save(since),
        "receipts": outcomes.receipts.save(since),
        "withdrawals": outcomes.early_withdrawals.save(since),
        "keys": outcomes.recent_keys.save(since),
    }
    core = Core(
        definition=bandit.definition,
        now=copy(bandit.now),
        revisions=bandit.revisions.table,
        status_counts=outcomes.status_counts.copy(),
        history_start=history.start,
        history_width=history.width,
        origins=bandit.cells.origins[: bandit.cells.grid.index.count].copy(),
        graduations=bandit.arms.graduations,
        next_sweep=bandit.next_sweep,
        last_reward_at=outcomes.last_reward_at,
        kept_keys=dict(outcomes.kept_keys),
        slices=[(closes_at, each.released_rows) for closes_at, each in slices.items()],
    )
    numbered = {f"{kind}/{n}": part for kind, parts in kinds.items() for n, part in parts}
    return {"core": core, **numbered}


def load(parts: Mapping[str, bytes]) -> Bandit:
    by_kind: dict[str, dict[int, bytes]] = defaultdict(dict)
    for name, payload in parts.items():
        kind, _, number = name.partition("/")
        by_kind[kind][int(number or 0)] = payload
    return _assemble(codec.decode(parts["core"], Core), by_kind)


def _roster_pieces(roster: Roster) -> Iterable[tuple[int, RosterPiece]]:
    for start in range(0, roster.count, PIECE):
        span = slice(start, min(start + PIECE, roster.count))
        yield start, RosterPiece(roster.names[span].tolist(), roster.table[span].copy())


def _assemble(core: Core, by_kind: Mapping[str, Mapping[int, bytes]]) -> Bandit:
    def numbered(kind: str, form: type[Part]) -> dict[int, Part]:
        payloads = sorted(by_kind.get(kind, {}).items())
        return {number: codec.decode(payload, form) for number, payload in payloads}

    def grid(kind: str, planes: int) -> Grid:
        return restored(planes, numbered(kind, SavedRows).values())

    def roster(kind: str, dtype: np.dtype[Any]) -> tuple[list[str], Records]:
        saved = numbered(kind, RosterPiece).values()
        names = list(chain.from_iterable(piece.names for piece in saved))
        return names, np.concatenate([np.empty(0, dtype), *(piece.table for piece in saved)])

    rule = core.definition.buckets
    slices = {
        closes_at: Slice(grid(f"window-{i}", 2), released_rows)
        for i, (closes_at, released_rows) in enumerate(core.slices)
    }
    outcomes = Outcomes(
        secret=core.definition.secret,
        arms=Arms(*roster("arms", ARM), core.graduations),
        segments=(
            SegmentRoster(rule, *roster("segments", SEGMENT))
            if isinstance(rule, Segments)
            else None
        ),
        revisions=Revisions(core.revisions),
        cells=Cells(grid("cells", PLANES), core.origins),
        ledger=Ledger(numbered("ledger", SavedPage).values()),
        windows=Windows(slices),
        receipts=Recent(WITHDRAWAL_TIME, numbered("receipts", Generation[list[Shown]])),
        early_withdrawals=Recent(WITHDRAWAL_TIME, numbered("withdrawals", Generation[list[int]])),
        recent_keys=Recent(KEY_LIFETIME, numbered("keys", Generation[Totals])),
        kept_keys=core.kept_keys,
        status_counts=core.status_counts,
        last_reward_at=core.last_reward_at,
    )
    history = History(core.history_start, core.history_width, grid("history", 2))
    return Bandit(core.definition, core.now, outcomes, history, core.next_sweep)
