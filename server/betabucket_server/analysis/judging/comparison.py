"""The figures of cells: each arm's standing in its bucket."""

import numpy as np

from betabucket.v1.analysis_service_pb2 import CellFigures
from betabucket_server.analysis.judging.contenders import Contenders
from betabucket_server.analysis.judging.intervals import rates_and_intervals
from betabucket_server.analysis.judging.quadrature import compare
from betabucket_server.analysis.judging.worth import Worth
from betabucket_server.analysis.throttle import give_way, in_background, steps
from betabucket_server.model.arrays.types import Flags, Floats, Ints
from betabucket_server.model.state.counts.planes import PENDING, SUCCESSES, TRIALS
from betabucket_server.service.views.view import BanditView, Block

CELLS_LISTED = 60_000
UNTRIED_LISTED = 20
MOST_PER_BUCKET = 50_000
_CELLS_PER_COMPARISON = 500  # Low priority alone does not take a core from a running thread.


class Contest:
    """Some buckets' cells, compared. The chance and loss of a cell that is not compared are NaN."""

    def __init__(
        self,
        view: BanditView,
        block: Block,
        compared: Flags,
        shapes: tuple[Floats, Floats],
        names: list[str] | None,
        every_arm: bool,
        of_rates: tuple[Floats, Floats] | None = None,
        of_values: Floats | None = None,
    ) -> None:
        """`names` are the buckets', unless they are known by number.

        Arms are compared by `shapes`. `of_rates` adds any doubt that all of a bucket's arms share.
        """
        self.block, self.compared, self._view, self._every_arm = block, compared, view, every_arm
        (self.alphas, self.betas), self._names = shapes, names
        self._of_rates = np.array(of_rates or shapes)
        # The [trials, successes] that test a lead. A fixed prior may be wrong, so it has no part.
        self.evidence = block.evidence[:2]
        if view.description.settings.prior.learned:
            self.evidence = np.array([self.alphas + self.betas, self.alphas])
        self._worth = Worth(view, block, of_values) if view.values.decide else None
        self.unit = 1.0  # of the shapes' means, and of the losses
        if self._worth is not None:
            self.alphas, self.betas = self._worth.shapes(np.array(shapes))
            self.evidence, self.unit = self._worth.evidence(self.evidence), self._worth.unit
        bounds = np.searchsorted(block.owners[compared], np.arange(len(block.keys) + 1))
        self.chances, self.losses = np.full((2, len(compared)), np.nan)
        self.chances[compared], self.losses[compared] = in_background(
            _compare_in_steps, bounds, self.alphas[compared], self.betas[compared]
        )

    def leaders(self) -> Ints:
        """The likeliest cell of each bucket that compares any."""
        owners, highest = self.block.owners, np.full(len(self.block.keys), -1.0)
        np.maximum.at(highest, owners[self.compared], self.chances[self.compared])
        cells = np.flatnonzero(self.chances == highest[owners])
        return cells[np.diff(owners[cells], prepend=-1) > 0]

    def tabulate(self, table: CellFigures, most: int = MOST_PER_BUCKET) -> bool:
        """Add up to `most` cells of each bucket, likeliest first. Say if that was all.

        Untried arms are listed only if they are near the top.
        """
        block, view = self.block, self._view
        order = in_background(np.lexsort, (self.losses, -self.chances, block.owners))
        ranks = np.arange(len(order)) - np.searchsorted(block.owners, block.owners)
        wanted = block.has_data()[order] | (ranks < UNTRIED_LISTED) | self._every_arm
        cells = order[wanted & (ranks < most)]
        alphas, betas, low, high = rates_and_intervals(view, block, self._of_rates, cells)
        columns = {
            "trials": block.values[TRIALS, cells],
            "successes": block.values[SUCCESSES, cells],
            "pending": block.values[PENDING, cells],
            "alpha": alphas,
            "beta": betas,
            "low": low,
            "high": high,
            "probability_best": self.chances[cells],
            "expected_loss": self.unit * self.losses[cells],
        }
        if self._worth is not None:
            columns |= self._worth.columns(cells, alphas / (alphas + betas), low, high)
        if self._names is None:
            table.hash_buckets.extend(block.keys.tolist())
        else:
            table.segments.extend(self._names)
        table.lengths.extend(np.bincount(block.owners[cells], minlength=len(block.keys)).tolist())
        table.arms.extend(view.arm_names[block.arms[cells]].tolist())
        for name, column in columns.items():
            getattr(table, name).extend(column.tolist())
            give_way()
        return len(cells) == int(np.count_nonzero(wanted))


def bucket_contest(view: BanditView, keys: Ints, every_arm: bool = False) -> Contest:
    block, compared = Contenders(view, view.cells(keys)).with_untried(every_arm)
    give_way()
    of_rates, shapes = map(tuple, view.posteriors(block))
    return Contest(view, block, compared, shapes, view.segments(keys), every_arm, of_rates)


def _compare_in_steps(bounds: Ints, alphas: Floats, betas: Floats) -> Floats:
    results = np.empty((2, len(alphas)))
    for step in steps(np.diff(bounds), _CELLS_PER_COMPARISON, rest=0):
        some = bounds[step.start : step.stop + 1]
        cells = slice(some[0], some[-1])
        results[:, cells] = compare(some - some[0], alphas[cells], betas[cells])
    return results
