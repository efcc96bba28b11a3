"""What analysis and metrics may know of a running bandit: copies, taken a little at a time."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass

import numpy as np

from betabucket_server.model.arrays.extents import LENGTH
from betabucket_server.model.arrays.types import NO_INTS, Flags, Floats, Ints
from betabucket_server.model.errors import NotFound, quoted
from betabucket_server.model.format.records import ArmState
from betabucket_server.model.state.counts.evidence import evidence_of
from betabucket_server.model.state.counts.planes import PENDING, TALLY_KEY, TRIALS
from betabucket_server.model.state.counts.weighed_grid import WeighedGrid
from betabucket_server.model.state.room import shares_used
from betabucket_server.service.columns import Contexts, locate_question
from betabucket_server.service.live import Description, LiveBandit
from betabucket_server.service.views.feature_view import FeatureView
from betabucket_server.service.views.past import Past
from betabucket_server.service.views.value_view import ValueView

CELLS_PER_STEP = 8192  # as many as should be read under the bandit's lock at once


class Gauges:
    def __init__(self, live: LiveBandit) -> None:
        self.decisions_served, self.journal_bytes = live.decisions_served, live.backlog
        self.decisions_over_cap, self.rows_over_limit = (
            live.decisions_over_cap,
            live.rows_over_limit,
        )
        with live.state as (bandit, _):
            self.created_at, self.updates = bandit.definition.created_at, bandit.outcomes.updates()
            self.pending = float(bandit.arms.table["pending"].sum())
            self.active_arms, self.shares_used = len(bandit.arms.active), shares_used(bandit)
            self.state_bytes = bandit.cells.grid.nbytes + bandit.outcomes.ledger.nbytes
            self.state_bytes += sum(grid.nbytes for grid in bandit.history.grids().values())
            self.state_bytes += sum(grid.nbytes for grid in bandit.values.grids().values())
            self.state_bytes += bandit.outcomes.units.size
            self.state_bytes += 0 if bandit.features is None else bandit.features.nbytes


@dataclass(slots=True)
class Block:
    """Cells, in order of bucket and then of arm."""

    keys: Ints  # of the buckets
    owners: Ints  # each cell's bucket, as an index into `keys`
    arms: Ints  # or, for tallies, their columns
    values: Floats  # the planes of `CellCounts`, decayed to the present
    evidence: Floats  # the fields of `Evidence`: what they are worth for comparing arms

    def sums(self, amounts: Floats | Flags) -> Floats:
        """By bucket."""
        bounds = np.searchsorted(self.owners, np.arange(len(self.keys) + 1))
        sums, filled = np.zeros(len(self.keys)), bounds[1:] > bounds[:-1]
        sums[filled] = np.add.reduceat(amounts, bounds[:-1][filled], dtype=np.float64)
        return sums

    def only(self, cells: Flags | Ints) -> "Block":
        values, evidence = self.values[:, cells], self.evidence[:, cells]
        return Block(self.keys, self.owners[cells], self.arms[cells], values, evidence)

    def has_data(self) -> Flags:
        return np.asarray(self.values[TRIALS] + self.values[PENDING] > 0)


class BanditView:
    """Knows the arms as they were when it was made, and passes over any that came later."""

    def __init__(self, live: LiveBandit) -> None:
        self._guard, self._samples = live.state, live.context_samples
        with live.state as (bandit, _):
            self._bandit = bandit
            self.description, self.now = Description(live.name, bandit), live.now()
            self._cells: WeighedGrid = bandit.cells
            self._pooled = bandit.cells.pooled
            self.lag = float(self._pooled.grid.headers["lag"].max(initial=0))  # of rewards
            self._as_of, self.age = bandit.now.sequence, bandit.revisions.age(self.now)
            self.arms, self.arm_names = bandit.arms.table.copy(), bandit.arms.names.copy()
            self.values = ValueView(live.state, bandit, self.age)
            self.ratios = bandit.revisions.ratio_by_period()
            self.updates = bandit.outcomes.updates()
            self.discounted = bandit.cells.discounts.exist
            self.positions = deepcopy(bandit.outcomes.positions)
            self.last_reward_at = bandit.outcomes.last_reward_at
            self.served_since_reward = live.served_since_reward
        self.exists: Flags = self.arms["tag"] != 0
        self.active: Flags = self.arms["state"] == ArmState.ACTIVE
        self.pool = np.flatnonzero(self.active)

    def bucket_keys(self) -> tuple[Ints, Ints]:
        """The buckets that have outcomes or are declared, in order; and those that have tallies."""
        with self._guard:
            keys, segments = self._cells.grid.index.keys.copy(), self._bandit.segments
            declared = NO_INTS if segments is None or segments.open else np.arange(segments.count)
        tallied = keys[keys >= TALLY_KEY] - TALLY_KEY
        keys = np.sort(np.concatenate([keys[keys >= 0] % TALLY_KEY, declared]))
        return keys[np.diff(keys, prepend=-1) > 0], tallied

    def features(self, context: Contexts | None) -> FeatureView:
        return FeatureView(self._guard, context)

    def bucket_of(self, context: Contexts) -> int:
        with self._guard:
            located = locate_question(self._bandit, context)
        if located.segments is not None and located.numbers[0] < 0:
            text = f"the segment {quoted(located.segments[0])} has not been seen"
            raise NotFound("context", text)
        return int(located.numbers[0])

    def lengths(self, keys: Ints) -> Ints:
        """How many cells each key has stored."""
        with self._guard:
            grid = self._cells.grid
            rows, lengths = grid.index.find(keys), np.zeros(len(keys), np.int64)
            lengths[rows >= 0] = grid.extents[rows[rows >= 0], LENGTH]
        return lengths

    def segments(self, keys: Ints) -> list[str] | None:
        """The buckets' names, empty for any that has been forgotten since."""
        if (segments := self._bandit.segments) is None:
            return None
        with self._guard:
            same = segments.table["born"][keys] <= self._as_of
            names: list[str] = segments.names[np.where(same, keys, -1)].tolist()
        return names

    def stored(self, keys: Ints) -> Block:
        return self._read(self._cells, keys, self.age)

    def pooled(self) -> Block:
        """The arms' cells with all buckets taken as one."""
        return self._known(self._read(self._pooled, np.zeros(1, np.int64), self.age))

    def _read(self, cells: WeighedGrid, keys: Ints, age: float) -> Block:
        with self._guard:
            rows = cells.grid.index.find(keys)
            present = np.flatnonzero(rows >= 0)
            piece = cells.copy_decayed(rows[present], age)
        owners, arms = np.repeat(present, piece.lengths), piece.columns.astype(np.int64)
        return Block(keys, owners, arms, piece.values, np.array(evidence_of(piece)))

    def cells(self, keys: Ints) -> Block:
        """The cells that have data."""
        return self._known(self.stored(keys))

    def _known(self, block: Block) -> Block:
        with self._guard:
            born = self._bandit.arms.table["born"][block.arms]
        kept = block.has_data() & (born <= self._as_of) & (block.arms < len(self.arms))
        return block if kept.all() else block.only(kept)

    def posteriors(self, block: Block) -> Floats:
        """The α and β of each cell's rate, and those by which to compare it with its bucket's arms.

        The two differ only under the learned prior, where neither is the one that draws use.
        """
        with self._guard:
            belief = self._bandit.priors.belief(self._bandit.settings.prior, block.keys, block.arms)
        return belief.posteriors(block.owners, block.values, block.evidence)

    def past(self, rest: Callable[[], None]) -> Past:
        return Past(self._guard, self._bandit.history, rest)

    def context_samples(self, key: int) -> list[str]:
        return self._samples.texts(key, self._bandit.contexts.of(key))

    def collisions(self) -> tuple[int, int]:
        return self._samples.collisions()
