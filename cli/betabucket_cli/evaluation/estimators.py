"""The three estimates and their intervals, from sums over the view `weighted`.

With w the weight of a row, r its reward, and q and v the rewards predicted for its arm and for
the policy:

    inverse propensity    mean(w·r)
    self-normalised       Σ w·r / Σ w
    doubly robust         mean(v + w·(r − q))

Each row's probability was fixed before its reward, so the errors are martingale differences, and
their variances add however the logger adapted. What breaks a normal interval is skew: the few rows
of great weight may have no reward, or not be there at all. `Sums.around` allows for both.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

from duckdb import DuckDBPyConnection

Z = 1.959964
_PRIOR_ROWS = 20

_SUMS = """SELECT source, count(*), sum(w), sum(w * w), sum(w * w * w),
    sum(w * r), sum(w * w * r), sum(w * w * r * r),
    sum(r), sum(r * r), sum(abs(r * r * r)), min(r), max(r)
FROM (SELECT source, weight AS w, reward AS r FROM weighted) GROUP BY source ORDER BY source"""

_DOUBLY_ROBUST = """SELECT avg(term), var_pop(term) FROM (
    SELECT {policy_predicted} + weight * (reward - {predicted}) AS term
    FROM weighted {join} WHERE source = $source)"""
# What the policy earned in the cell's other rows, drawn towards what it earned in all.
_FROM_OTHER_ROWS = (
    "(earned - weight * reward + $prior * $mean) / (greatest(weights - weight, 0) + $prior)"
)
_CELLS = """JOIN (SELECT cell, sum(weight * reward) AS earned, sum(weight) AS weights
    FROM weighted WHERE source = $source GROUP BY cell) USING (cell)"""


@dataclass(frozen=True)
class Estimate:
    """A mean reward for each decision, and its 95% interval."""

    estimate: float
    low: float
    high: float


class Sums(NamedTuple):
    """Over some rows: `wwr` is Σ w²·r, and so on."""

    rows: int
    w: float
    ww: float
    www: float
    wr: float
    wwr: float
    wwrr: float
    r: float
    rr: float
    rrr: float
    least: float
    most: float

    @property
    def effective_rows(self) -> float:
        return self.w**2 / self.ww if self.ww else 0.0

    @property
    def mean_weight(self) -> float:
        """It is expected to be 1, if the logger could do all that the policy does."""
        return self.w / self.rows

    @property
    def weight_margin(self) -> float:
        """Two standard errors of `mean_weight`."""
        return Z * math.sqrt(max(0, self.ww / self.rows - self.mean_weight**2) / self.rows)

    @property
    def unseen(self) -> float:
        """The share of the policy's choices that the log lacks, beyond what chance explains."""
        return max(0.0, 1 - self.mean_weight - self.weight_margin)

    @property
    def bounds(self) -> tuple[float, float]:
        """Of a mean reward."""
        return min(0.0, self.least), max(1.0, self.most)

    def unweighted(self) -> "Sums":
        """Those of the policy that made the log."""
        n = self.rows
        return self._replace(w=n, ww=n, www=n, wr=self.r, wwr=self.r, wwrr=self.rr)

    def around(self, estimate: float, variance: float, unknown: float) -> Estimate:
        """A score interval: the distance d to each end solves d² = z²·(variance + step·d).

        `step` is how far one heavy row would move the estimate, had its reward been at that end.
        Then the ends move out as if the share `unknown` of all rewards were there too.
        """
        bottom, top = self.bounds
        large_reward = self.rrr / self.rr if self.most > 1 else 1.0
        heavy_row = self.www / self.ww / self.w if self.ww else 1.0

        def reach(room: float) -> float:
            half = Z**2 * heavy_row * max(0, room) / 2
            return half + math.sqrt(half**2 + Z**2 * max(0, variance)) + unknown * max(0, room)

        low, high = estimate - reach(estimate - bottom), estimate + reach(large_reward - estimate)
        return Estimate(estimate, min(max(low, bottom), estimate), max(min(high, top), estimate))


def sums_by_source(database: DuckDBPyConnection) -> dict[str, Sums]:
    return {source: Sums(*sums) for source, *sums in database.execute(_SUMS).fetchall()}


def together(parts: list[Sums]) -> Sums:
    *added, least, most = zip(*parts, strict=True)
    return Sums._make([*map(sum, added), min(least), max(most)])


def inverse_propensity(sums: Sums, unknown: float) -> Estimate:
    mean = sums.wr / sums.rows
    return sums.around(mean, (sums.wwrr / sums.rows - mean**2) / sums.rows, unknown)


def self_normalised(sums: Sums, unknown: float) -> Estimate:
    mean = sums.wr / sums.w
    squares = sums.wwrr - 2 * mean * sums.wwr + mean**2 * sums.ww
    return sums.around(mean, squares / sums.w**2, unknown)


def doubly_robust(
    database: DuckDBPyConnection, source: str, sums: Sums, unknown: float, has_predictions: bool
) -> Estimate:
    values: dict[str, object] = {"source": source}
    if has_predictions:
        parts = {"predicted": "predicted", "policy_predicted": "policy_predicted", "join": ""}
    else:
        parts = {
            "predicted": _FROM_OTHER_ROWS,
            "policy_predicted": _FROM_OTHER_ROWS,
            "join": _CELLS,
        }
        values |= {"mean": sums.wr / sums.w, "prior": _PRIOR_ROWS * sums.ww / sums.w}
    ((mean, variance),) = database.execute(_DOUBLY_ROBUST.format(**parts), values).fetchall()
    return sums.around(mean, variance / sums.rows, unknown)
