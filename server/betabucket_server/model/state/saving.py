"""Makes a bandit: anew, or from a snapshot. And makes the snapshot.

Large tables are cut into pieces, and the parts that can be told not to have changed are left out.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from copy import copy
from dataclasses import dataclass
from typing import Any

import numpy as np

from betabucket_server.model.arrays.grid import PIECE, GridCopy
from betabucket_server.model.arrays.roster import Roster
from betabucket_server.model.arrays.types import NO_FLOATS
from betabucket_server.model.format import codec, snapshots
from betabucket_server.model.format.records import REVISION
from betabucket_server.model.format.snapshots import (
    Core,
    Definition,
    Moment,
    RosterPiece,
    SavedHistory,
    Snapshot,
)
from betabucket_server.model.state.bandit import Bandit
from betabucket_server.model.state.bins import MINUTE
from betabucket_server.model.state.ledger import Status
from betabucket_server.model.state.revisions import Revisions


def create(definition: Definition, arms: Sequence[str], tag: int) -> Bandit:
    settings, time = definition.first_settings, definition.created_at
    settings.check()
    revisions = Revisions(np.empty(0, REVISION))
    revisions.add(settings, tag, 0, time)
    statuses = np.zeros(len(Status) + 1, np.int64)
    now = Moment(0, time, settings, definition.first_buckets)
    minute = int(time) // MINUTE * MINUTE
    core = Core(definition, now, revisions.table, statuses, minute, MINUTE, NO_FLOATS)
    core.history = SavedHistory(statuses.copy())
    bandit = Bandit(Snapshot(core, {}))
    bandit.arms.check_admission(arms)
    bandit.arms.refuse_twins("arms", arms)
    bandit.arms.admit(arms, None, tag, 0, time)
    if bandit.segments is not None:
        bandit.segments.refuse_twins("segments", bandit.segments.rule.names)
        bandit.segments.add(bandit.segments.rule.names, tag, 0)
    return bandit


@dataclass
class Capture:
    """A copy of a bandit's state, to be turned into bytes at leisure."""

    sequence: int
    version: int  # of the format that it needs
    parts: dict[str, Any]

    def encoded(self) -> Iterator[tuple[str, Any]]:
        """Yield each part's name and bytes, letting go of the part. None stays None."""
        for name in list(self.parts):
            part = self.parts.pop(name)
            yield name, None if part is None else codec.encode(part, self.version)


def capture(bandit: Bandit, since: int = -1, pause: Callable[[], None] = lambda: None) -> Capture:
    """Copy the state as it is now.

    A part is None if it has not changed after the sequence `since`. The bandit may change in a
    `pause`.
    """
    slices = bandit.outcomes.windows.slices.values()
    grids = {"cells": bandit.cells.grid, "pooled": bandit.cells.pooled.grid}
    grids |= bandit.history.grids()
    grids |= {f"window-{i}": each.grid for i, each in enumerate(slices)}
    if bandit.features is not None:
        grids |= bandit.features.grids()
    copied = Capture(bandit.now.sequence, bandit.format_version, _all_but_grids(bandit, since))
    with ExitStack() as open_copies:
        copies = [open_copies.enter_context(closing(GridCopy(grid))) for grid in grids.values()]
        for kind, each in zip(grids, copies, strict=True):
            copied.parts |= {f"{kind}/{n}": saved for n, saved in enumerate(each.finish(pause))}
    return copied


def _all_but_grids(bandit: Bandit, since: int) -> dict[str, Any]:
    outcomes, history = bandit.outcomes, bandit.history
    slices = outcomes.windows.slices
    kinds: dict[str, Iterable[tuple[int, Any]]] = {
        "arms": _roster_pieces(bandit.arms),
        "segments": () if bandit.segments is None else _roster_pieces(bandit.segments),
        "features": () if bandit.features is None else [(0, bandit.features.save())],
        "contexts": bandit.contexts.save(),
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
        history_width=MINUTE,
        history=history.save(),
        origins=bandit.cells.origins[: bandit.cells.grid.index.count].copy(),
        graduations=bandit.arms.graduations,
        forgotten_arms=bandit.arms.forgotten,
        next_sweep=bandit.next_sweep,
        last_reward_at=outcomes.last_reward_at,
        pooled_origins=bandit.cells.pooled.origins.copy(),
        kept_keys=dict(outcomes.kept_keys),
        slices=[(closes_at, each.released_rows) for closes_at, each in slices.items()],
    )
    numbered = {f"{kind}/{n}": part for kind, parts in kinds.items() for n, part in parts}
    return {"core": core, **numbered}


def load(parts: Mapping[str, bytes]) -> Bandit:
    return Bandit(snapshots.read(parts))


def _roster_pieces(roster: Roster) -> Iterable[tuple[int, RosterPiece]]:
    for start in range(0, roster.count, PIECE):
        span = slice(start, min(start + PIECE, roster.count))
        yield start, RosterPiece(roster.names[span].tolist(), roster.table[span].copy())
