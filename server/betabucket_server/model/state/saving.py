"""Makes a bandit: anew, or from a snapshot. And makes the snapshot.

Large tables are cut into pieces, and the parts that can be told not to have changed are left out.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from copy import copy
from dataclasses import dataclass
from itertools import count
from typing import Any

import numpy as np

from betabucket_server.model.arrays.grid_copy import GridCopy
from betabucket_server.model.arrays.roster import Roster, RosterCopy
from betabucket_server.model.arrays.types import NO_FLOATS, no_pause, steps
from betabucket_server.model.format import codec, migrations, snapshots
from betabucket_server.model.format.records import REVISION
from betabucket_server.model.format.snapshots import (
    Core,
    Definition,
    Moment,
    RosterPiece,
    SavedFeatures,
    SavedHistory,
    Snapshot,
)
from betabucket_server.model.state.bandit import Bandit
from betabucket_server.model.state.decisions.ledger_bits import Status
from betabucket_server.model.state.revisions import Revisions
from betabucket_server.model.state.timeline.bins import MINUTE

_PART_BYTES = 4 * 2**20


def create(definition: Definition, arms: Sequence[str], tag: int) -> Bandit:
    settings, time = definition.first_settings, definition.created_at
    settings.check()
    revisions = Revisions(np.empty(0, REVISION))
    revisions.add(settings, tag, 0, time)
    statuses = np.zeros(len(Status) + 1, np.int64)
    now = Moment(0, time, settings, definition.first_buckets)
    # A bandit that needs nothing else of version 2 stays in version 1 until it serves a list.
    now.weighs_places = migrations.version_needed(now.buckets, settings) > 1
    minute = int(time) // MINUTE * MINUTE
    core = Core(definition, now, revisions.table, statuses, minute, MINUTE, NO_FLOATS)
    core.sticky_for = revisions.sticky_for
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
    """A copy of a bandit's state, as bytes."""

    sequence: int
    version: int  # of the format that it needs
    parts: dict[str, Any]

    def encoded(self) -> Iterator[tuple[str, Any]]:
        """Yield each part's name and its bytes or None, letting go of the part."""
        for name in list(self.parts):
            yield name, self.parts.pop(name)


class Copying:
    """A copy of the state as it was when this was made. Others may read the bandit meanwhile.

    A part is None if it has not changed after the sequence `since`.
    """

    def __init__(self, bandit: Bandit, since: int = -1) -> None:
        grids = {"cells": bandit.cells.grid, "pooled": bandit.cells.pooled.grid}
        grids |= bandit.history.grids() | bandit.values.grids()
        grids |= bandit.outcomes.windows.grids() | bandit.cells.discounts.grids()
        if bandit.features is not None:
            grids |= bandit.features.grids()
        self._parts = _copied_at_once(bandit, since)
        self._sequence, self._version = bandit.now.sequence, bandit.format_version
        self._grids = {kind: GridCopy(grid) for kind, grid in grids.items()}
        self._segments = None if bandit.segments is None else RosterCopy(bandit.segments)

    def finish(self, lock: AbstractContextManager[object]) -> Capture:
        """Each piece is copied under the bandit's lock, and encoded outside it before the next."""
        pieces: dict[str, bytes | None] = {}
        copying = self._steps()
        try:
            while True:
                with lock:
                    copied = next(copying, None)
                if copied is None:
                    break
                pieces |= self._encoded(copied)
        finally:
            with lock:
                for each in filter(None, [self._segments, *self._grids.values()]):
                    each.close()
        return Capture(self._sequence, self._version, self._encoded(self._parts) | pieces)

    def _steps(self) -> Iterator[dict[str, Any]]:
        for start, names, table in self._segments.pieces() if self._segments else ():
            yield {f"segments/{start}": RosterPiece(names, table)}
        for kind, grid in self._grids.items():
            numbers = count()
            for saved in grid.steps():
                yield {f"{kind}/{next(numbers)}": each for each in saved}

    def _encoded(self, parts: dict[str, Any]) -> dict[str, bytes | None]:
        """Empties `parts`, so that each is freed in turn."""
        popped = ((name, parts.pop(name)) for name in list(parts))
        return {
            name: None if part is None else codec.encode(part, self._version)
            for name, part in popped
        }


def capture(bandit: Bandit) -> Capture:
    """Copy a bandit that nothing else is using."""
    return Copying(bandit).finish(nullcontext())


def _copied_at_once(bandit: Bandit, since: int) -> dict[str, Any]:
    outcomes, history = bandit.outcomes, bandit.history
    slices = outcomes.windows.slices
    kinds: dict[str, Iterable[tuple[int, Any]]] = {
        "arms": _roster_pieces(bandit.arms),
        "contexts": bandit.contexts.save(),
        "ledger": outcomes.ledger.save(since),
        "receipts": outcomes.receipts.save(since),
        "withdrawals": outcomes.early_withdrawals.save(since),
        "positions": outcomes.positions.save(),
        "armdiscounts": bandit.cells.discounts.save(),
        "units": outcomes.units.save(since),
        "holders": outcomes.holders.save(since),
        "keys": outcomes.recent_keys.save(since),
    }
    if bandit.features is not None:
        kinds |= _feature_parts(bandit.features.save())
    core = Core(
        definition=bandit.definition,
        now=copy(bandit.now),
        revisions=bandit.revisions.table,
        sticky_for=bandit.revisions.sticky_for if bandit.revisions.sticky_for.any() else None,
        status_counts=outcomes.status_counts.copy(),
        history_start=history.start,
        history_width=MINUTE,
        history=history.save(),
        values=bandit.values.save(),
        origins=bandit.cells.origins[: bandit.cells.grid.index.count].copy(),
        graduations=bandit.arms.graduations,
        forgotten_arms=bandit.arms.forgotten,
        arm_pasts=dict(bandit.arms.pasts),
        added_segments={} if bandit.segments is None else dict(bandit.segments.added),
        next_sweep=bandit.next_sweep,
        last_reward_at=outcomes.last_reward_at,
        pooled_origins=bandit.cells.pooled.origins.copy(),
        kept_keys=dict(outcomes.kept_keys),
        record_receipts=dict(outcomes.record_receipts),
        slices=[(closes_at, each.released_rows) for closes_at, each in slices.items()],
    )
    numbered = {f"{kind}/{n}": part for kind, parts in kinds.items() for n, part in parts}
    return {"core": core, **numbered}


def _feature_parts(saved: SavedFeatures) -> dict[str, Iterable[tuple[int, Any]]]:
    """Encoding holds the GIL, so what is past the first piece of an array is in other parts."""
    kinds: dict[str, Iterable[tuple[int, Any]]] = {"features": [(0, saved)]}
    for name, array in saved.estimator.items():
        saved.estimator[name], *rest = np.array_split(array, array.nbytes // _PART_BYTES + 1)
        kinds[f"estimator-{name}"] = enumerate(rest)
    return kinds


def load(parts: Mapping[str, bytes]) -> Bandit:
    return Bandit(snapshots.read(parts))


def _roster_pieces(roster: Roster) -> Iterable[tuple[int, RosterPiece]]:
    for span in steps(0, roster.count, no_pause):
        yield span.start, RosterPiece(roster.names[span].tolist(), roster.table[span].copy())
