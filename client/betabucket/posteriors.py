"""What a bandit believes of each cell."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from betabucket._rows import Rows
from betabucket.buckets import Bucket
from betabucket.v1 import bandit_service_pb2 as api

if TYPE_CHECKING:
    import pandas


class Posterior(NamedTuple):
    """One cell. Draws use `alpha` and `beta`; `trials` and `successes` are lifetime totals."""

    bucket: Bucket
    arm: str
    alpha: float
    beta: float
    trials: int
    successes: float
    pending: int

    @property
    def mean(self) -> float:
        return self.alpha / (self.alpha + self.beta)


class Posteriors(Rows[Posterior]):
    """Cells, as rows and as columns. The cells of a bucket are adjacent."""

    def __init__(self, cells: api.ListPosteriorsResponse) -> None:
        self._cells = cells
        self.alphas: NDArray[np.float64] = np.array(cells.alphas, np.float64)
        self.betas: NDArray[np.float64] = np.array(cells.betas, np.float64)
        self.trials: NDArray[np.int64] = np.rint(cells.trials).astype(np.int64)
        self.successes: NDArray[np.float64] = np.array(cells.successes, np.float64)
        self.pending: NDArray[np.int64] = np.array(cells.pending, np.int64)
        self.values = self._or_else(cells.values, 0)
        """Each cell's lifetime sum of values. This and the next two are as `record` takes them."""
        self.valued = self._or_else(cells.valued, 0)
        self.value_squares = self._or_else(cells.value_squares, 0)
        self.mean_values = self._or_else(cells.mean_values, np.nan)
        """The mean value of a reward that draws use, or NaN if they use none."""

    def _or_else(self, column: Sequence[float], absent: float) -> NDArray[np.float64]:
        return np.array(column, np.float64) if column else np.full(len(self), absent, np.float64)

    def __len__(self) -> int:
        return len(self.alphas)

    @cached_property
    def buckets(self) -> list[Bucket]:
        return [*self._cells.segments[:], *self._cells.hash_buckets[:]] or [None] * len(self)

    @cached_property
    def arms(self) -> list[str]:
        return self._cells.arms[:]

    def to_pandas(self) -> "pandas.DataFrame":
        """A column for each field of `Posterior`, and for any values. This alone needs pandas."""
        import pandas

        columns = (self.buckets, self.arms, *self._numbers)
        frame = pandas.DataFrame(dict(zip(Posterior._fields, columns, strict=True)))
        if self._cells.values:
            frame["total_value"], frame["mean_value"] = self.values, self.mean_values
        return frame

    @property
    def _numbers(self) -> tuple[NDArray[np.float64] | NDArray[np.int64], ...]:
        return self.alphas, self.betas, self.trials, self.successes, self.pending

    def _row(self, index: int) -> Posterior:
        numbers = [column.item(index) for column in self._numbers]
        return Posterior._make([self.buckets[index], self.arms[index], *numbers])
