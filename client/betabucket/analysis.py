"""What a bandit has found, and how sure that is. docs/analysis.md defines each figure."""

from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Literal, NamedTuple

from betabucket._generated import figures
from betabucket._generated.figures import *  # noqa: F403
from betabucket._rows import Rows
from betabucket._wire.scalars import refusal
from betabucket.buckets import Bucket
from betabucket.settings import BanditInfo

if TYPE_CHECKING:
    import numpy as np
    import pandas
    from numpy.typing import NDArray


class Cell(NamedTuple):
    """One arm in one bucket. `rate` is the posterior's mean, with its 95% interval `low` to `high`.

    `probability_best` and `expected_loss` are NaN for an arm that is not compared in the bucket.
    With `Features`, the three counts are not kept by value, and are NaN.
    The last five fields are None unless the goal is value, and one is known.
    """

    bucket: Bucket
    arm: str
    trials: int
    successes: float
    pending: int
    alpha: float
    beta: float
    rate: float
    low: float
    high: float
    probability_best: float
    expected_loss: float
    total_value: float | None = None
    mean_value: float | None = None
    value_per_trial: float | None = None
    value_low: float | None = None
    value_high: float | None = None


class CellRows(Rows[Cell]):
    """Cells, as rows and as `columns`. A bucket's cells are adjacent, likeliest first."""

    def __init__(self, columns: "dict[str, NDArray[np.generic]]") -> None:
        self.columns = {name: columns[name] for name in Cell._fields if name in columns}

    def __len__(self) -> int:
        return len(self.columns["arm"])

    def _row(self, index: int) -> Cell:
        return Cell(*(column.item(index) for column in self.columns.values()))


@dataclass(frozen=True, repr=False)
class Analysis:
    """Arms and buckets are in order of traffic, and findings begin with the answers."""

    bandit: BanditInfo
    summary: figures.Summary
    findings: list[figures.Finding]
    arms: list[figures.ArmFigures]
    buckets: list[figures.BucketFigures]
    cells: CellRows
    timeline: figures.Timeline
    features: list[figures.FeatureFigures]
    other_buckets: figures.OtherBuckets
    time_range: figures.TimeRange | None
    positions: list[figures.PositionFigures]

    def to_pandas(
        self, table: Literal["cells", "buckets", "arms", "timeline", "features"] = "cells"
    ) -> "pandas.DataFrame":
        """One of the tables as a DataFrame. This alone needs pandas to be installed."""
        frame = self._frame(table)
        if self.summary.total_value is None:
            return frame.drop(columns=_ONLY_WITH_VALUES, errors="ignore")
        return frame

    def _frame(self, table: str) -> "pandas.DataFrame":
        import pandas

        match table:
            case "cells":
                frame = pandas.DataFrame(self.cells.columns).infer_objects()
                for place, name in enumerate(_OF_A_VALUE if self.features else (), 1):
                    by_bucket = {each.bucket: getattr(each, name) for each in self.buckets}
                    frame.insert(place, name, frame["bucket"].map(by_bucket))
                return frame
            case "features":
                columns = _names(figures.FeatureFigures)
                return pandas.DataFrame(map(vars, self.features), columns=columns)
            case "arms":
                return pandas.DataFrame(map(vars, self.arms), columns=_names(figures.ArmFigures))
            case "buckets":
                rows = [
                    vars(each) | (vars(each.lift) if each.lift else _NO_LIFT)
                    for each in self.buckets
                ]
                own = [n for n in _names(figures.BucketFigures) if n not in ("lift", *_OF_A_VALUE)]
                own[1:1] = _OF_A_VALUE if self.features else ()
                frame = pandas.DataFrame(rows, columns=[*own, *_names(figures.Lift)])
                return frame.rename(
                    columns={name: f"lift_{name}" for name in ("low", "high", "credible")}
                )
            case "timeline":
                times = self.timeline
                starts = pandas.to_datetime(times.starts, unit="s", utc=True)
                sums = {"trials": times.trials, "successes": times.successes}
                return pandas.DataFrame({"start": starts, **sums, "total_value": times.values or 0})
        raise refusal("table", 'give "cells", "buckets", "arms", "timeline" or "features"')

    def __repr__(self) -> str:
        return f"<Analysis of {self.bandit.name!r}: {'; '.join(f.title for f in self.findings)}>"


def _names(kind: type) -> list[str]:
    return [field.name for field in fields(kind)]


_OF_A_VALUE = ("feature", "value")
_ONLY_WITH_VALUES = [
    "total_value",
    "mean_value",
    "adjusted_value",
    "explored_value",
    "control_value",
]
_NO_LIFT = dict.fromkeys(_names(figures.Lift)) | {
    "explored_trials": 0,
    "control_trials": 0,
    "credible": False,
}
