"""The figures, named as in analysis_service.proto, which says what each one means."""

from enum import IntEnum

from msgspec import Struct


class BucketStatus(IntEnum):
    SETTLED = 1
    LEARNING = 2
    STARVED = 3


class Lift(Struct):
    explored_trials: float
    control_trials: float
    explored_rate: float | None = None
    control_rate: float | None = None
    lift: float | None = None
    low: float | None = None
    high: float | None = None
    credible: bool = False


class SampleRatio(Struct):
    expected: float
    observed: float
    p_value: float
    mismatch: bool


class ColdStart(Struct):
    judged: int
    rewarded: int
    young: int
    young_rewarded: int
    share: float | None


class Concentration(Struct):
    top_arm: float
    top_tenth: float
    gini: float


class UpdateCounts(Struct):
    applied: int
    duplicate: int
    late: int
    unknown: int


class Summary(Struct):
    made_at: float
    trials: float
    successes: float
    pending: float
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


class Finding(Struct):
    code: str
    title: str
    detail: str
    advice: str
    warning: bool = True


class ArmFigures(Struct):
    arm: str
    active: bool
    trials: float
    successes: float
    share: float
    adjusted_rate: float | None
    wins: int


class BucketFigures(Struct):
    segment: str | None
    hash_bucket: int | None
    trials: float
    successes: float
    pending: float
    share: float
    status: BucketStatus
    leader: str | None
    probability_best: float | None
    expected_loss: float | None
    differs: bool
    lift: Lift | None
    contexts: list[str]


class ArmTimeline(Struct):
    arm: str
    trials: list[float]
    successes: list[float]


class Timeline(Struct):
    width: float
    starts: list[float]
    trials: list[float]
    successes: list[float]
    arms: list[ArmTimeline]
