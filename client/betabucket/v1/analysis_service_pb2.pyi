from betabucket.v1 import types_pb2 as _types_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class BucketStatus(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    BUCKET_STATUS_UNSPECIFIED: _ClassVar[BucketStatus]
    BUCKET_STATUS_SETTLED: _ClassVar[BucketStatus]
    BUCKET_STATUS_LEARNING: _ClassVar[BucketStatus]
    BUCKET_STATUS_STARVED: _ClassVar[BucketStatus]
    BUCKET_STATUS_TIED: _ClassVar[BucketStatus]
BUCKET_STATUS_UNSPECIFIED: BucketStatus
BUCKET_STATUS_SETTLED: BucketStatus
BUCKET_STATUS_LEARNING: BucketStatus
BUCKET_STATUS_STARVED: BucketStatus
BUCKET_STATUS_TIED: BucketStatus

class AnalyzeRequest(_message.Message):
    __slots__ = ("bandit", "context", "busiest", "extended", "since", "until")
    BANDIT_FIELD_NUMBER: _ClassVar[int]
    CONTEXT_FIELD_NUMBER: _ClassVar[int]
    BUSIEST_FIELD_NUMBER: _ClassVar[int]
    EXTENDED_FIELD_NUMBER: _ClassVar[int]
    SINCE_FIELD_NUMBER: _ClassVar[int]
    UNTIL_FIELD_NUMBER: _ClassVar[int]
    bandit: str
    context: _types_pb2.Contexts
    busiest: int
    extended: bool
    since: float
    until: float
    def __init__(self, bandit: _Optional[str] = ..., context: _Optional[_Union[_types_pb2.Contexts, _Mapping]] = ..., busiest: _Optional[int] = ..., extended: bool = ..., since: _Optional[float] = ..., until: _Optional[float] = ...) -> None: ...

class AnalyzeResponse(_message.Message):
    __slots__ = ("bandit", "summary", "findings", "arms", "buckets", "cells", "complete", "timeline", "features", "other_buckets", "time_range", "positions")
    BANDIT_FIELD_NUMBER: _ClassVar[int]
    SUMMARY_FIELD_NUMBER: _ClassVar[int]
    FINDINGS_FIELD_NUMBER: _ClassVar[int]
    ARMS_FIELD_NUMBER: _ClassVar[int]
    BUCKETS_FIELD_NUMBER: _ClassVar[int]
    CELLS_FIELD_NUMBER: _ClassVar[int]
    COMPLETE_FIELD_NUMBER: _ClassVar[int]
    TIMELINE_FIELD_NUMBER: _ClassVar[int]
    FEATURES_FIELD_NUMBER: _ClassVar[int]
    OTHER_BUCKETS_FIELD_NUMBER: _ClassVar[int]
    TIME_RANGE_FIELD_NUMBER: _ClassVar[int]
    POSITIONS_FIELD_NUMBER: _ClassVar[int]
    bandit: _types_pb2.Bandit
    summary: Summary
    findings: _containers.RepeatedCompositeFieldContainer[Finding]
    arms: _containers.RepeatedCompositeFieldContainer[ArmFigures]
    buckets: _containers.RepeatedCompositeFieldContainer[BucketFigures]
    cells: CellFigures
    complete: bool
    timeline: Timeline
    features: _containers.RepeatedCompositeFieldContainer[FeatureFigures]
    other_buckets: OtherBuckets
    time_range: TimeRange
    positions: _containers.RepeatedCompositeFieldContainer[PositionFigures]
    def __init__(self, bandit: _Optional[_Union[_types_pb2.Bandit, _Mapping]] = ..., summary: _Optional[_Union[Summary, _Mapping]] = ..., findings: _Optional[_Iterable[_Union[Finding, _Mapping]]] = ..., arms: _Optional[_Iterable[_Union[ArmFigures, _Mapping]]] = ..., buckets: _Optional[_Iterable[_Union[BucketFigures, _Mapping]]] = ..., cells: _Optional[_Union[CellFigures, _Mapping]] = ..., complete: bool = ..., timeline: _Optional[_Union[Timeline, _Mapping]] = ..., features: _Optional[_Iterable[_Union[FeatureFigures, _Mapping]]] = ..., other_buckets: _Optional[_Union[OtherBuckets, _Mapping]] = ..., time_range: _Optional[_Union[TimeRange, _Mapping]] = ..., positions: _Optional[_Iterable[_Union[PositionFigures, _Mapping]]] = ...) -> None: ...

class PositionFigures(_message.Message):
    __slots__ = ("position", "weight", "low", "high")
    POSITION_FIELD_NUMBER: _ClassVar[int]
    WEIGHT_FIELD_NUMBER: _ClassVar[int]
    LOW_FIELD_NUMBER: _ClassVar[int]
    HIGH_FIELD_NUMBER: _ClassVar[int]
    position: int
    weight: float
    low: float
    high: float
    def __init__(self, position: _Optional[int] = ..., weight: _Optional[float] = ..., low: _Optional[float] = ..., high: _Optional[float] = ...) -> None: ...

class TimeRange(_message.Message):
    __slots__ = ("since", "until", "resolution", "has_every_bucket")
    SINCE_FIELD_NUMBER: _ClassVar[int]
    UNTIL_FIELD_NUMBER: _ClassVar[int]
    RESOLUTION_FIELD_NUMBER: _ClassVar[int]
    HAS_EVERY_BUCKET_FIELD_NUMBER: _ClassVar[int]
    since: float
    until: float
    resolution: float
    has_every_bucket: bool
    def __init__(self, since: _Optional[float] = ..., until: _Optional[float] = ..., resolution: _Optional[float] = ..., has_every_bucket: bool = ...) -> None: ...

class FeatureFigures(_message.Message):
    __slots__ = ("name", "importance", "matters", "common_values", "judged_values")
    NAME_FIELD_NUMBER: _ClassVar[int]
    IMPORTANCE_FIELD_NUMBER: _ClassVar[int]
    MATTERS_FIELD_NUMBER: _ClassVar[int]
    COMMON_VALUES_FIELD_NUMBER: _ClassVar[int]
    JUDGED_VALUES_FIELD_NUMBER: _ClassVar[int]
    name: str
    importance: float
    matters: bool
    common_values: int
    judged_values: int
    def __init__(self, name: _Optional[str] = ..., importance: _Optional[float] = ..., matters: bool = ..., common_values: _Optional[int] = ..., judged_values: _Optional[int] = ...) -> None: ...

class Summary(_message.Message):
    __slots__ = ("made_at", "trials", "successes", "pending", "arms", "buckets", "settled", "learning", "starved", "differing", "occupancy", "overall_leader", "overall_settled", "lift", "sample_ratio", "cold_start", "concentration", "updates", "tied", "total_value")
    MADE_AT_FIELD_NUMBER: _ClassVar[int]
    TRIALS_FIELD_NUMBER: _ClassVar[int]
    SUCCESSES_FIELD_NUMBER: _ClassVar[int]
    PENDING_FIELD_NUMBER: _ClassVar[int]
    ARMS_FIELD_NUMBER: _ClassVar[int]
    BUCKETS_FIELD_NUMBER: _ClassVar[int]
    SETTLED_FIELD_NUMBER: _ClassVar[int]
    LEARNING_FIELD_NUMBER: _ClassVar[int]
    STARVED_FIELD_NUMBER: _ClassVar[int]
    DIFFERING_FIELD_NUMBER: _ClassVar[int]
    OCCUPANCY_FIELD_NUMBER: _ClassVar[int]
    OVERALL_LEADER_FIELD_NUMBER: _ClassVar[int]
    OVERALL_SETTLED_FIELD_NUMBER: _ClassVar[int]
    LIFT_FIELD_NUMBER: _ClassVar[int]
    SAMPLE_RATIO_FIELD_NUMBER: _ClassVar[int]
    COLD_START_FIELD_NUMBER: _ClassVar[int]
    CONCENTRATION_FIELD_NUMBER: _ClassVar[int]
    UPDATES_FIELD_NUMBER: _ClassVar[int]
    TIED_FIELD_NUMBER: _ClassVar[int]
    TOTAL_VALUE_FIELD_NUMBER: _ClassVar[int]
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
    occupancy: float
    overall_leader: str
    overall_settled: bool
    lift: Lift
    sample_ratio: SampleRatio
    cold_start: ColdStart
    concentration: Concentration
    updates: UpdateCounts
    tied: int
    total_value: float
    def __init__(self, made_at: _Optional[float] = ..., trials: _Optional[float] = ..., successes: _Optional[float] = ..., pending: _Optional[float] = ..., arms: _Optional[int] = ..., buckets: _Optional[int] = ..., settled: _Optional[int] = ..., learning: _Optional[int] = ..., starved: _Optional[int] = ..., differing: _Optional[int] = ..., occupancy: _Optional[float] = ..., overall_leader: _Optional[str] = ..., overall_settled: bool = ..., lift: _Optional[_Union[Lift, _Mapping]] = ..., sample_ratio: _Optional[_Union[SampleRatio, _Mapping]] = ..., cold_start: _Optional[_Union[ColdStart, _Mapping]] = ..., concentration: _Optional[_Union[Concentration, _Mapping]] = ..., updates: _Optional[_Union[UpdateCounts, _Mapping]] = ..., tied: _Optional[int] = ..., total_value: _Optional[float] = ...) -> None: ...

class Finding(_message.Message):
    __slots__ = ("code", "warning", "title", "detail", "advice")
    CODE_FIELD_NUMBER: _ClassVar[int]
    WARNING_FIELD_NUMBER: _ClassVar[int]
    TITLE_FIELD_NUMBER: _ClassVar[int]
    DETAIL_FIELD_NUMBER: _ClassVar[int]
    ADVICE_FIELD_NUMBER: _ClassVar[int]
    code: str
    warning: bool
    title: str
    detail: str
    advice: str
    def __init__(self, code: _Optional[str] = ..., warning: bool = ..., title: _Optional[str] = ..., detail: _Optional[str] = ..., advice: _Optional[str] = ...) -> None: ...

class Lift(_message.Message):
    __slots__ = ("explored_trials", "control_trials", "explored_rate", "control_rate", "lift", "low", "high", "credible", "explored_value", "control_value")
    EXPLORED_TRIALS_FIELD_NUMBER: _ClassVar[int]
    CONTROL_TRIALS_FIELD_NUMBER: _ClassVar[int]
    EXPLORED_RATE_FIELD_NUMBER: _ClassVar[int]
    CONTROL_RATE_FIELD_NUMBER: _ClassVar[int]
    LIFT_FIELD_NUMBER: _ClassVar[int]
    LOW_FIELD_NUMBER: _ClassVar[int]
    HIGH_FIELD_NUMBER: _ClassVar[int]
    CREDIBLE_FIELD_NUMBER: _ClassVar[int]
    EXPLORED_VALUE_FIELD_NUMBER: _ClassVar[int]
    CONTROL_VALUE_FIELD_NUMBER: _ClassVar[int]
    explored_trials: float
    control_trials: float
    explored_rate: float
    control_rate: float
    lift: float
    low: float
    high: float
    credible: bool
    explored_value: float
    control_value: float
    def __init__(self, explored_trials: _Optional[float] = ..., control_trials: _Optional[float] = ..., explored_rate: _Optional[float] = ..., control_rate: _Optional[float] = ..., lift: _Optional[float] = ..., low: _Optional[float] = ..., high: _Optional[float] = ..., credible: bool = ..., explored_value: _Optional[float] = ..., control_value: _Optional[float] = ...) -> None: ...

class SampleRatio(_message.Message):
    __slots__ = ("expected", "observed", "p_value", "mismatch")
    EXPECTED_FIELD_NUMBER: _ClassVar[int]
    OBSERVED_FIELD_NUMBER: _ClassVar[int]
    P_VALUE_FIELD_NUMBER: _ClassVar[int]
    MISMATCH_FIELD_NUMBER: _ClassVar[int]
    expected: float
    observed: float
    p_value: float
    mismatch: bool
    def __init__(self, expected: _Optional[float] = ..., observed: _Optional[float] = ..., p_value: _Optional[float] = ..., mismatch: bool = ...) -> None: ...

class ColdStart(_message.Message):
    __slots__ = ("judged", "rewarded", "young", "young_rewarded", "share")
    JUDGED_FIELD_NUMBER: _ClassVar[int]
    REWARDED_FIELD_NUMBER: _ClassVar[int]
    YOUNG_FIELD_NUMBER: _ClassVar[int]
    YOUNG_REWARDED_FIELD_NUMBER: _ClassVar[int]
    SHARE_FIELD_NUMBER: _ClassVar[int]
    judged: int
    rewarded: int
    young: int
    young_rewarded: int
    share: float
    def __init__(self, judged: _Optional[int] = ..., rewarded: _Optional[int] = ..., young: _Optional[int] = ..., young_rewarded: _Optional[int] = ..., share: _Optional[float] = ...) -> None: ...

class Concentration(_message.Message):
    __slots__ = ("top_arm", "top_tenth", "gini")
    TOP_ARM_FIELD_NUMBER: _ClassVar[int]
    TOP_TENTH_FIELD_NUMBER: _ClassVar[int]
    GINI_FIELD_NUMBER: _ClassVar[int]
    top_arm: float
    top_tenth: float
    gini: float
    def __init__(self, top_arm: _Optional[float] = ..., top_tenth: _Optional[float] = ..., gini: _Optional[float] = ...) -> None: ...

class UpdateCounts(_message.Message):
    __slots__ = ("applied", "duplicate", "late", "unknown")
    APPLIED_FIELD_NUMBER: _ClassVar[int]
    DUPLICATE_FIELD_NUMBER: _ClassVar[int]
    LATE_FIELD_NUMBER: _ClassVar[int]
    UNKNOWN_FIELD_NUMBER: _ClassVar[int]
    applied: int
    duplicate: int
    late: int
    unknown: int
    def __init__(self, applied: _Optional[int] = ..., duplicate: _Optional[int] = ..., late: _Optional[int] = ..., unknown: _Optional[int] = ...) -> None: ...

class ArmFigures(_message.Message):
    __slots__ = ("arm", "active", "trials", "successes", "share", "adjusted_rate", "wins", "total_value", "mean_value", "adjusted_value")
    ARM_FIELD_NUMBER: _ClassVar[int]
    ACTIVE_FIELD_NUMBER: _ClassVar[int]
    TRIALS_FIELD_NUMBER: _ClassVar[int]
    SUCCESSES_FIELD_NUMBER: _ClassVar[int]
    SHARE_FIELD_NUMBER: _ClassVar[int]
    ADJUSTED_RATE_FIELD_NUMBER: _ClassVar[int]
    WINS_FIELD_NUMBER: _ClassVar[int]
    TOTAL_VALUE_FIELD_NUMBER: _ClassVar[int]
    MEAN_VALUE_FIELD_NUMBER: _ClassVar[int]
    ADJUSTED_VALUE_FIELD_NUMBER: _ClassVar[int]
    arm: str
    active: bool
    trials: float
    successes: float
    share: float
    adjusted_rate: float
    wins: int
    total_value: float
    mean_value: float
    adjusted_value: float
    def __init__(self, arm: _Optional[str] = ..., active: bool = ..., trials: _Optional[float] = ..., successes: _Optional[float] = ..., share: _Optional[float] = ..., adjusted_rate: _Optional[float] = ..., wins: _Optional[int] = ..., total_value: _Optional[float] = ..., mean_value: _Optional[float] = ..., adjusted_value: _Optional[float] = ...) -> None: ...

class BucketFigures(_message.Message):
    __slots__ = ("segment", "hash_bucket", "trials", "successes", "pending", "share", "status", "leader", "probability_best", "expected_loss", "differs", "lift", "contexts", "feature", "value", "tied_arms", "total_value")
    SEGMENT_FIELD_NUMBER: _ClassVar[int]
    HASH_BUCKET_FIELD_NUMBER: _ClassVar[int]
    TRIALS_FIELD_NUMBER: _ClassVar[int]
    SUCCESSES_FIELD_NUMBER: _ClassVar[int]
    PENDING_FIELD_NUMBER: _ClassVar[int]
    SHARE_FIELD_NUMBER: _ClassVar[int]
    STATUS_FIELD_NUMBER: _ClassVar[int]
    LEADER_FIELD_NUMBER: _ClassVar[int]
    PROBABILITY_BEST_FIELD_NUMBER: _ClassVar[int]
    EXPECTED_LOSS_FIELD_NUMBER: _ClassVar[int]
    DIFFERS_FIELD_NUMBER: _ClassVar[int]
    LIFT_FIELD_NUMBER: _ClassVar[int]
    CONTEXTS_FIELD_NUMBER: _ClassVar[int]
    FEATURE_FIELD_NUMBER: _ClassVar[int]
    VALUE_FIELD_NUMBER: _ClassVar[int]
    TIED_ARMS_FIELD_NUMBER: _ClassVar[int]
    TOTAL_VALUE_FIELD_NUMBER: _ClassVar[int]
    segment: str
    hash_bucket: int
    trials: float
    successes: float
    pending: float
    share: float
    status: BucketStatus
    leader: str
    probability_best: float
    expected_loss: float
    differs: bool
    lift: Lift
    contexts: _containers.RepeatedScalarFieldContainer[str]
    feature: str
    value: str
    tied_arms: _containers.RepeatedScalarFieldContainer[str]
    total_value: float
    def __init__(self, segment: _Optional[str] = ..., hash_bucket: _Optional[int] = ..., trials: _Optional[float] = ..., successes: _Optional[float] = ..., pending: _Optional[float] = ..., share: _Optional[float] = ..., status: _Optional[_Union[BucketStatus, str]] = ..., leader: _Optional[str] = ..., probability_best: _Optional[float] = ..., expected_loss: _Optional[float] = ..., differs: bool = ..., lift: _Optional[_Union[Lift, _Mapping]] = ..., contexts: _Optional[_Iterable[str]] = ..., feature: _Optional[str] = ..., value: _Optional[str] = ..., tied_arms: _Optional[_Iterable[str]] = ..., total_value: _Optional[float] = ...) -> None: ...

class OtherBuckets(_message.Message):
    __slots__ = ("segments", "hash_buckets", "trials", "successes", "pending", "statuses", "leaders", "arms", "probability_best", "differs", "context_counts", "contexts", "total_value")
    SEGMENTS_FIELD_NUMBER: _ClassVar[int]
    HASH_BUCKETS_FIELD_NUMBER: _ClassVar[int]
    TRIALS_FIELD_NUMBER: _ClassVar[int]
    SUCCESSES_FIELD_NUMBER: _ClassVar[int]
    PENDING_FIELD_NUMBER: _ClassVar[int]
    STATUSES_FIELD_NUMBER: _ClassVar[int]
    LEADERS_FIELD_NUMBER: _ClassVar[int]
    ARMS_FIELD_NUMBER: _ClassVar[int]
    PROBABILITY_BEST_FIELD_NUMBER: _ClassVar[int]
    DIFFERS_FIELD_NUMBER: _ClassVar[int]
    CONTEXT_COUNTS_FIELD_NUMBER: _ClassVar[int]
    CONTEXTS_FIELD_NUMBER: _ClassVar[int]
    TOTAL_VALUE_FIELD_NUMBER: _ClassVar[int]
    segments: _containers.RepeatedScalarFieldContainer[str]
    hash_buckets: _containers.RepeatedScalarFieldContainer[int]
    trials: _containers.RepeatedScalarFieldContainer[float]
    successes: _containers.RepeatedScalarFieldContainer[float]
    pending: _containers.RepeatedScalarFieldContainer[float]
    statuses: _containers.RepeatedScalarFieldContainer[BucketStatus]
    leaders: _containers.RepeatedScalarFieldContainer[int]
    arms: _containers.RepeatedScalarFieldContainer[str]
    probability_best: _containers.RepeatedScalarFieldContainer[float]
    differs: _containers.RepeatedScalarFieldContainer[bool]
    context_counts: _containers.RepeatedScalarFieldContainer[int]
    contexts: _containers.RepeatedScalarFieldContainer[str]
    total_value: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, segments: _Optional[_Iterable[str]] = ..., hash_buckets: _Optional[_Iterable[int]] = ..., trials: _Optional[_Iterable[float]] = ..., successes: _Optional[_Iterable[float]] = ..., pending: _Optional[_Iterable[float]] = ..., statuses: _Optional[_Iterable[_Union[BucketStatus, str]]] = ..., leaders: _Optional[_Iterable[int]] = ..., arms: _Optional[_Iterable[str]] = ..., probability_best: _Optional[_Iterable[float]] = ..., differs: _Optional[_Iterable[bool]] = ..., context_counts: _Optional[_Iterable[int]] = ..., contexts: _Optional[_Iterable[str]] = ..., total_value: _Optional[_Iterable[float]] = ...) -> None: ...

class CellFigures(_message.Message):
    __slots__ = ("segments", "hash_buckets", "lengths", "arms", "trials", "successes", "pending", "alpha", "beta", "low", "high", "probability_best", "expected_loss", "total_value", "mean_value", "value_per_trial", "value_low", "value_high")
    SEGMENTS_FIELD_NUMBER: _ClassVar[int]
    HASH_BUCKETS_FIELD_NUMBER: _ClassVar[int]
    LENGTHS_FIELD_NUMBER: _ClassVar[int]
    ARMS_FIELD_NUMBER: _ClassVar[int]
    TRIALS_FIELD_NUMBER: _ClassVar[int]
    SUCCESSES_FIELD_NUMBER: _ClassVar[int]
    PENDING_FIELD_NUMBER: _ClassVar[int]
    ALPHA_FIELD_NUMBER: _ClassVar[int]
    BETA_FIELD_NUMBER: _ClassVar[int]
    LOW_FIELD_NUMBER: _ClassVar[int]
    HIGH_FIELD_NUMBER: _ClassVar[int]
    PROBABILITY_BEST_FIELD_NUMBER: _ClassVar[int]
    EXPECTED_LOSS_FIELD_NUMBER: _ClassVar[int]
    TOTAL_VALUE_FIELD_NUMBER: _ClassVar[int]
    MEAN_VALUE_FIELD_NUMBER: _ClassVar[int]
    VALUE_PER_TRIAL_FIELD_NUMBER: _ClassVar[int]
    VALUE_LOW_FIELD_NUMBER: _ClassVar[int]
    VALUE_HIGH_FIELD_NUMBER: _ClassVar[int]
    segments: _containers.RepeatedScalarFieldContainer[str]
    hash_buckets: _containers.RepeatedScalarFieldContainer[int]
    lengths: _containers.RepeatedScalarFieldContainer[int]
    arms: _containers.RepeatedScalarFieldContainer[str]
    trials: _containers.RepeatedScalarFieldContainer[float]
    successes: _containers.RepeatedScalarFieldContainer[float]
    pending: _containers.RepeatedScalarFieldContainer[float]
    alpha: _containers.RepeatedScalarFieldContainer[float]
    beta: _containers.RepeatedScalarFieldContainer[float]
    low: _containers.RepeatedScalarFieldContainer[float]
    high: _containers.RepeatedScalarFieldContainer[float]
    probability_best: _containers.RepeatedScalarFieldContainer[float]
    expected_loss: _containers.RepeatedScalarFieldContainer[float]
    total_value: _containers.RepeatedScalarFieldContainer[float]
    mean_value: _containers.RepeatedScalarFieldContainer[float]
    value_per_trial: _containers.RepeatedScalarFieldContainer[float]
    value_low: _containers.RepeatedScalarFieldContainer[float]
    value_high: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, segments: _Optional[_Iterable[str]] = ..., hash_buckets: _Optional[_Iterable[int]] = ..., lengths: _Optional[_Iterable[int]] = ..., arms: _Optional[_Iterable[str]] = ..., trials: _Optional[_Iterable[float]] = ..., successes: _Optional[_Iterable[float]] = ..., pending: _Optional[_Iterable[float]] = ..., alpha: _Optional[_Iterable[float]] = ..., beta: _Optional[_Iterable[float]] = ..., low: _Optional[_Iterable[float]] = ..., high: _Optional[_Iterable[float]] = ..., probability_best: _Optional[_Iterable[float]] = ..., expected_loss: _Optional[_Iterable[float]] = ..., total_value: _Optional[_Iterable[float]] = ..., mean_value: _Optional[_Iterable[float]] = ..., value_per_trial: _Optional[_Iterable[float]] = ..., value_low: _Optional[_Iterable[float]] = ..., value_high: _Optional[_Iterable[float]] = ...) -> None: ...

class Timeline(_message.Message):
    __slots__ = ("width", "starts", "trials", "successes", "arms", "values")
    WIDTH_FIELD_NUMBER: _ClassVar[int]
    STARTS_FIELD_NUMBER: _ClassVar[int]
    TRIALS_FIELD_NUMBER: _ClassVar[int]
    SUCCESSES_FIELD_NUMBER: _ClassVar[int]
    ARMS_FIELD_NUMBER: _ClassVar[int]
    VALUES_FIELD_NUMBER: _ClassVar[int]
    width: float
    starts: _containers.RepeatedScalarFieldContainer[float]
    trials: _containers.RepeatedScalarFieldContainer[float]
    successes: _containers.RepeatedScalarFieldContainer[float]
    arms: _containers.RepeatedCompositeFieldContainer[ArmTimeline]
    values: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, width: _Optional[float] = ..., starts: _Optional[_Iterable[float]] = ..., trials: _Optional[_Iterable[float]] = ..., successes: _Optional[_Iterable[float]] = ..., arms: _Optional[_Iterable[_Union[ArmTimeline, _Mapping]]] = ..., values: _Optional[_Iterable[float]] = ...) -> None: ...

class ArmTimeline(_message.Message):
    __slots__ = ("arm", "trials", "successes", "values")
    ARM_FIELD_NUMBER: _ClassVar[int]
    TRIALS_FIELD_NUMBER: _ClassVar[int]
    SUCCESSES_FIELD_NUMBER: _ClassVar[int]
    VALUES_FIELD_NUMBER: _ClassVar[int]
    arm: str
    trials: _containers.RepeatedScalarFieldContainer[float]
    successes: _containers.RepeatedScalarFieldContainer[float]
    values: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, arm: _Optional[str] = ..., trials: _Optional[_Iterable[float]] = ..., successes: _Optional[_Iterable[float]] = ..., values: _Optional[_Iterable[float]] = ...) -> None: ...

class ListCellFiguresRequest(_message.Message):
    __slots__ = ("bandit", "page_token")
    BANDIT_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    bandit: str
    page_token: str
    def __init__(self, bandit: _Optional[str] = ..., page_token: _Optional[str] = ...) -> None: ...

class ListCellFiguresResponse(_message.Message):
    __slots__ = ("cells", "next_page_token")
    CELLS_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    cells: CellFigures
    next_page_token: str
    def __init__(self, cells: _Optional[_Union[CellFigures, _Mapping]] = ..., next_page_token: _Optional[str] = ...) -> None: ...
