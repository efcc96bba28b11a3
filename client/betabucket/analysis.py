"""What a bandit has found, and how sure that is. docs/analysis.md defines each figure."""

from dataclasses import dataclass, fields
from enum import StrEnum
from typing import TYPE_CHECKING, Literal, NamedTuple

from betabucket._rows import Rows
from betabucket._wire.scalars import refusal
from betabucket.buckets import Bucket
from betabucket.settings import BanditInfo

if TYPE_CHECKING:
    import numpy as np
    import pandas
    from numpy.typing import NDArray


class BucketStatus(StrEnum):
    """Whether a bucket has a winner, has none yet, or has too little data to compare arms."""

    SETTLED = "settled"
    LEARNING = "learning"
    STARVED = "starved"


@dataclass(frozen=True)
class Lift:
    """Explored against control. `lift` is relative, and None where none can be claimed."""

    explored_trials: int
    control_trials: int
    explored_rate: float | None
    control_rate: float | None
    lift: float | None
    low: float | None
    """With `high`, the 95% interval."""
    high: float | None
    credible: bool


@dataclass(frozen=True)
class SampleRatio:
    """The control group's share of the outcomes."""

    expected: float
    observed: float
    p_value: float
    mismatch: bool


@dataclass(frozen=True)
class ColdStart:
    """Arms rewarded within 24 hours of first being shown. The young have not had their 24 hours."""

    judged: int
    rewarded: int
    young: int
    young_rewarded: int
    share: float | None


@dataclass(frozen=True)
class Concentration:
    """The traffic share of the busiest arm and of the busiest tenth, and the Gini coefficient."""

    top_arm: float
    top_tenth: float
    gini: float


@dataclass(frozen=True)
class UpdateCounts:
    applied: int
    duplicate: int
    late: int
    unknown: int


@dataclass(frozen=True)
class Summary:
    """The bandit as a whole. `settled`, `learning`, `starved` and `differing` count buckets."""

    made_at: float
    trials: int
    successes: float
    pending: int
    arms: int
    buckets: int
    settled: int
    learning: int
    starved: int
    differing: int
    occupancy: float | None
    overall_leader: str | None
    overall_settled: bool
    lift: Lift | None
    sample_ratio: SampleRatio | None
    cold_start: ColdStart
    concentration: Concentration | None
    updates: UpdateCounts


@dataclass(frozen=True)
class Finding:
    """An answer or, with `warning`, a fault to look into. `code` is for programs."""

    code: str
    warning: bool
    title: str
    detail: str
    advice: str


@dataclass(frozen=True)
class ArmFigures:
    """An arm over all buckets. `adjusted_rate` is its rate if every bucket were shown it."""

    arm: str
    active: bool
    trials: int
    successes: float
    share: float
    adjusted_rate: float | None
    wins: int


@dataclass(frozen=True)
class BucketFigures:
    """A bucket and its leader, which `differs` if it credibly beats the overall leader here."""

    bucket: Bucket
    trials: int
    successes: float
    pending: int
    share: float
    status: BucketStatus
    leader: str | None
    probability_best: float | None
    expected_loss: float | None
    differs: bool
    lift: Lift | None
    contexts: list[str]


@dataclass(frozen=True)
class ArmTimeline:
    arm: str
    trials: list[float]
    successes: list[float]


@dataclass(frozen=True)
class Timeline:
    """Outcomes in bins of `width` seconds, and the busiest arms' part in them."""

    width: float
    starts: list[float]
    trials: list[float]
    successes: list[float]
    arms: list[ArmTimeline]


class Cell(NamedTuple):
    """One arm in one bucket. `rate` is the posterior's mean, with its 95% interval `low` to `high`.

    `probability_best` and `expected_loss` are NaN for an arm that is not compared in the bucket.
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


class Cells(Rows[Cell]):
    """Cells, as rows and as `columns`. A bucket's cells are adjacent, likeliest first."""

    def __init__(self, columns: "dict[str, NDArray[np.generic]]") -> None:
        self.columns = {name: columns[name] for name in Cell._fields}

    def __len__(self) -> int:
        return len(self.columns["arm"])

    def _row(self, index: int) -> Cell:
        return Cell._make(column.item(index) for column in self.columns.values())


@dataclass(frozen=True, repr=False)
class Analysis:
    """Arms and buckets are in order of traffic, and findings begin with the answers."""

    bandit: BanditInfo
    summary: Summary
    findings: list[Finding]
    arms: list[ArmFigures]
    buckets: list[BucketFigures]
    cells: Cells
    timeline: Timeline

    def to_pandas(
        self, table: Literal["cells", "buckets", "arms", "timeline"] = "cells"
    ) -> "pandas.DataFrame":
        """One of the tables as a DataFrame. This alone needs pandas to be installed."""
        import pandas

        match table:
            case "cells":
                return pandas.DataFrame(self.cells.columns).infer_objects()
            case "arms":
                return pandas.DataFrame(map(vars, self.arms), columns=_names(ArmFigures))
            case "buckets":
                rows = [vars(each) | vars(each.lift or _NO_LIFT) for each in self.buckets]
                own = [name for name in _names(BucketFigures) if name != "lift"]
                frame = pandas.DataFrame(rows, columns=[*own, *_names(Lift)])
                return frame.rename(
                    columns={name: f"lift_{name}" for name in ("low", "high", "credible")}
                )
            case "timeline":
                times = self.timeline
                starts = pandas.to_datetime(times.starts, unit="s", utc=True)
                return pandas.DataFrame(
                    {"start": starts, "trials": times.trials, "successes": times.successes}
                )
        raise refusal("table", 'give "cells", "buckets", "arms" or "timeline"')

    def __repr__(self) -> str:
        return f"<Analysis of {self.bandit.name!r}: {'; '.join(f.title for f in self.findings)}>"


_NO_LIFT = Lift(0, 0, None, None, None, None, None, credible=False)


def _names(kind: type) -> list[str]:
    return [field.name for field in fields(kind)]
