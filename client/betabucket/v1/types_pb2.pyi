from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Silence(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    SILENCE_UNSPECIFIED: _ClassVar[Silence]
    SILENCE_FAILURE: _ClassVar[Silence]
    SILENCE_IGNORE: _ClassVar[Silence]

class Goal(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    GOAL_UNSPECIFIED: _ClassVar[Goal]
    GOAL_RATE: _ClassVar[Goal]
    GOAL_VALUE: _ClassVar[Goal]

class ArmState(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    ARM_STATE_UNSPECIFIED: _ClassVar[ArmState]
    ARM_STATE_ACTIVE: _ClassVar[ArmState]
    ARM_STATE_PAUSED: _ClassVar[ArmState]
    ARM_STATE_GRADUATED: _ClassVar[ArmState]
    ARM_STATE_RETIRED: _ClassVar[ArmState]

class UpdateStatus(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    UPDATE_STATUS_UNSPECIFIED: _ClassVar[UpdateStatus]
    UPDATE_STATUS_APPLIED: _ClassVar[UpdateStatus]
    UPDATE_STATUS_DUPLICATE: _ClassVar[UpdateStatus]
    UPDATE_STATUS_LATE: _ClassVar[UpdateStatus]
    UPDATE_STATUS_UNKNOWN: _ClassVar[UpdateStatus]
    UPDATE_STATUS_OVER_LIMIT: _ClassVar[UpdateStatus]
SILENCE_UNSPECIFIED: Silence
SILENCE_FAILURE: Silence
SILENCE_IGNORE: Silence
GOAL_UNSPECIFIED: Goal
GOAL_RATE: Goal
GOAL_VALUE: Goal
ARM_STATE_UNSPECIFIED: ArmState
ARM_STATE_ACTIVE: ArmState
ARM_STATE_PAUSED: ArmState
ARM_STATE_GRADUATED: ArmState
ARM_STATE_RETIRED: ArmState
UPDATE_STATUS_UNSPECIFIED: UpdateStatus
UPDATE_STATUS_APPLIED: UpdateStatus
UPDATE_STATUS_DUPLICATE: UpdateStatus
UPDATE_STATUS_LATE: UpdateStatus
UPDATE_STATUS_UNKNOWN: UpdateStatus
UPDATE_STATUS_OVER_LIMIT: UpdateStatus

class Bandit(_message.Message):
    __slots__ = ("name", "buckets", "settings", "version", "created_at")
    NAME_FIELD_NUMBER: _ClassVar[int]
    BUCKETS_FIELD_NUMBER: _ClassVar[int]
    SETTINGS_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    CREATED_AT_FIELD_NUMBER: _ClassVar[int]
    name: str
    buckets: Buckets
    settings: Settings
    version: int
    created_at: float
    def __init__(self, name: _Optional[str] = ..., buckets: _Optional[_Union[Buckets, _Mapping]] = ..., settings: _Optional[_Union[Settings, _Mapping]] = ..., version: _Optional[int] = ..., created_at: _Optional[float] = ...) -> None: ...

class Buckets(_message.Message):
    __slots__ = ("segments", "hashed", "features")
    SEGMENTS_FIELD_NUMBER: _ClassVar[int]
    HASHED_FIELD_NUMBER: _ClassVar[int]
    FEATURES_FIELD_NUMBER: _ClassVar[int]
    segments: Segments
    hashed: Hashed
    features: Features
    def __init__(self, segments: _Optional[_Union[Segments, _Mapping]] = ..., hashed: _Optional[_Union[Hashed, _Mapping]] = ..., features: _Optional[_Union[Features, _Mapping]] = ...) -> None: ...

class Segments(_message.Message):
    __slots__ = ("names", "other")
    NAMES_FIELD_NUMBER: _ClassVar[int]
    OTHER_FIELD_NUMBER: _ClassVar[int]
    names: _containers.RepeatedScalarFieldContainer[str]
    other: str
    def __init__(self, names: _Optional[_Iterable[str]] = ..., other: _Optional[str] = ...) -> None: ...

class Hashed(_message.Message):
    __slots__ = ("features", "count", "seed")
    FEATURES_FIELD_NUMBER: _ClassVar[int]
    COUNT_FIELD_NUMBER: _ClassVar[int]
    SEED_FIELD_NUMBER: _ClassVar[int]
    features: _containers.RepeatedScalarFieldContainer[str]
    count: int
    seed: int
    def __init__(self, features: _Optional[_Iterable[str]] = ..., count: _Optional[int] = ..., seed: _Optional[int] = ...) -> None: ...

class Features(_message.Message):
    __slots__ = ("names", "numbers")
    NAMES_FIELD_NUMBER: _ClassVar[int]
    NUMBERS_FIELD_NUMBER: _ClassVar[int]
    names: _containers.RepeatedScalarFieldContainer[str]
    numbers: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, names: _Optional[_Iterable[str]] = ..., numbers: _Optional[_Iterable[str]] = ...) -> None: ...

class Prior(_message.Message):
    __slots__ = ("alpha", "beta", "learned")
    ALPHA_FIELD_NUMBER: _ClassVar[int]
    BETA_FIELD_NUMBER: _ClassVar[int]
    LEARNED_FIELD_NUMBER: _ClassVar[int]
    alpha: float
    beta: float
    learned: bool
    def __init__(self, alpha: _Optional[float] = ..., beta: _Optional[float] = ..., learned: bool = ...) -> None: ...

class PositionWeights(_message.Message):
    __slots__ = ("equal", "weights")
    EQUAL_FIELD_NUMBER: _ClassVar[int]
    WEIGHTS_FIELD_NUMBER: _ClassVar[int]
    equal: bool
    weights: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, equal: bool = ..., weights: _Optional[_Iterable[float]] = ...) -> None: ...

class Settings(_message.Message):
    __slots__ = ("prior", "update_horizon", "attribution_window", "silence", "half_life", "max_arm_share", "exploration_ratio", "graduate_after", "max_arm_age", "forget_after", "protected_slots", "max_explored", "goal", "position_weights", "sticky_for")
    PRIOR_FIELD_NUMBER: _ClassVar[int]
    UPDATE_HORIZON_FIELD_NUMBER: _ClassVar[int]
    ATTRIBUTION_WINDOW_FIELD_NUMBER: _ClassVar[int]
    SILENCE_FIELD_NUMBER: _ClassVar[int]
    HALF_LIFE_FIELD_NUMBER: _ClassVar[int]
    MAX_ARM_SHARE_FIELD_NUMBER: _ClassVar[int]
    EXPLORATION_RATIO_FIELD_NUMBER: _ClassVar[int]
    GRADUATE_AFTER_FIELD_NUMBER: _ClassVar[int]
    MAX_ARM_AGE_FIELD_NUMBER: _ClassVar[int]
    FORGET_AFTER_FIELD_NUMBER: _ClassVar[int]
    PROTECTED_SLOTS_FIELD_NUMBER: _ClassVar[int]
    MAX_EXPLORED_FIELD_NUMBER: _ClassVar[int]
    GOAL_FIELD_NUMBER: _ClassVar[int]
    POSITION_WEIGHTS_FIELD_NUMBER: _ClassVar[int]
    STICKY_FOR_FIELD_NUMBER: _ClassVar[int]
    prior: Prior
    update_horizon: float
    attribution_window: float
    silence: Silence
    half_life: float
    max_arm_share: float
    exploration_ratio: float
    graduate_after: int
    max_arm_age: float
    forget_after: float
    protected_slots: int
    max_explored: int
    goal: Goal
    position_weights: PositionWeights
    sticky_for: float
    def __init__(self, prior: _Optional[_Union[Prior, _Mapping]] = ..., update_horizon: _Optional[float] = ..., attribution_window: _Optional[float] = ..., silence: _Optional[_Union[Silence, str]] = ..., half_life: _Optional[float] = ..., max_arm_share: _Optional[float] = ..., exploration_ratio: _Optional[float] = ..., graduate_after: _Optional[int] = ..., max_arm_age: _Optional[float] = ..., forget_after: _Optional[float] = ..., protected_slots: _Optional[int] = ..., max_explored: _Optional[int] = ..., goal: _Optional[_Union[Goal, str]] = ..., position_weights: _Optional[_Union[PositionWeights, _Mapping]] = ..., sticky_for: _Optional[float] = ...) -> None: ...

class Arm(_message.Message):
    __slots__ = ("name", "state", "prior", "exposures", "trials", "successes", "pending", "alpha", "beta", "added_at", "first_shown_at", "first_rewarded_at", "left_at", "features")
    class FeaturesEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    NAME_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    PRIOR_FIELD_NUMBER: _ClassVar[int]
    EXPOSURES_FIELD_NUMBER: _ClassVar[int]
    TRIALS_FIELD_NUMBER: _ClassVar[int]
    SUCCESSES_FIELD_NUMBER: _ClassVar[int]
    PENDING_FIELD_NUMBER: _ClassVar[int]
    ALPHA_FIELD_NUMBER: _ClassVar[int]
    BETA_FIELD_NUMBER: _ClassVar[int]
    ADDED_AT_FIELD_NUMBER: _ClassVar[int]
    FIRST_SHOWN_AT_FIELD_NUMBER: _ClassVar[int]
    FIRST_REWARDED_AT_FIELD_NUMBER: _ClassVar[int]
    LEFT_AT_FIELD_NUMBER: _ClassVar[int]
    FEATURES_FIELD_NUMBER: _ClassVar[int]
    name: str
    state: ArmState
    prior: Prior
    exposures: int
    trials: float
    successes: float
    pending: int
    alpha: float
    beta: float
    added_at: float
    first_shown_at: float
    first_rewarded_at: float
    left_at: float
    features: _containers.ScalarMap[str, str]
    def __init__(self, name: _Optional[str] = ..., state: _Optional[_Union[ArmState, str]] = ..., prior: _Optional[_Union[Prior, _Mapping]] = ..., exposures: _Optional[int] = ..., trials: _Optional[float] = ..., successes: _Optional[float] = ..., pending: _Optional[int] = ..., alpha: _Optional[float] = ..., beta: _Optional[float] = ..., added_at: _Optional[float] = ..., first_shown_at: _Optional[float] = ..., first_rewarded_at: _Optional[float] = ..., left_at: _Optional[float] = ..., features: _Optional[_Mapping[str, str]] = ...) -> None: ...

class Contexts(_message.Message):
    __slots__ = ("rows", "segments", "features", "hash_buckets")
    ROWS_FIELD_NUMBER: _ClassVar[int]
    SEGMENTS_FIELD_NUMBER: _ClassVar[int]
    FEATURES_FIELD_NUMBER: _ClassVar[int]
    HASH_BUCKETS_FIELD_NUMBER: _ClassVar[int]
    rows: int
    segments: _containers.RepeatedScalarFieldContainer[str]
    features: _containers.RepeatedCompositeFieldContainer[FeatureColumn]
    hash_buckets: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, rows: _Optional[int] = ..., segments: _Optional[_Iterable[str]] = ..., features: _Optional[_Iterable[_Union[FeatureColumn, _Mapping]]] = ..., hash_buckets: _Optional[_Iterable[int]] = ...) -> None: ...

class FeatureColumn(_message.Message):
    __slots__ = ("name", "values", "numbers")
    NAME_FIELD_NUMBER: _ClassVar[int]
    VALUES_FIELD_NUMBER: _ClassVar[int]
    NUMBERS_FIELD_NUMBER: _ClassVar[int]
    name: str
    values: _containers.RepeatedScalarFieldContainer[str]
    numbers: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, name: _Optional[str] = ..., values: _Optional[_Iterable[str]] = ..., numbers: _Optional[_Iterable[float]] = ...) -> None: ...

class NameLists(_message.Message):
    __slots__ = ("names", "lengths", "indexes")
    NAMES_FIELD_NUMBER: _ClassVar[int]
    LENGTHS_FIELD_NUMBER: _ClassVar[int]
    INDEXES_FIELD_NUMBER: _ClassVar[int]
    names: _containers.RepeatedScalarFieldContainer[str]
    lengths: _containers.RepeatedScalarFieldContainer[int]
    indexes: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, names: _Optional[_Iterable[str]] = ..., lengths: _Optional[_Iterable[int]] = ..., indexes: _Optional[_Iterable[int]] = ...) -> None: ...

class Decisions(_message.Message):
    __slots__ = ("arms", "ids", "lengths", "page_ids", "segments", "hash_buckets", "control_rows", "over_cap", "probabilities")
    ARMS_FIELD_NUMBER: _ClassVar[int]
    IDS_FIELD_NUMBER: _ClassVar[int]
    LENGTHS_FIELD_NUMBER: _ClassVar[int]
    PAGE_IDS_FIELD_NUMBER: _ClassVar[int]
    SEGMENTS_FIELD_NUMBER: _ClassVar[int]
    HASH_BUCKETS_FIELD_NUMBER: _ClassVar[int]
    CONTROL_ROWS_FIELD_NUMBER: _ClassVar[int]
    OVER_CAP_FIELD_NUMBER: _ClassVar[int]
    PROBABILITIES_FIELD_NUMBER: _ClassVar[int]
    arms: _containers.RepeatedScalarFieldContainer[str]
    ids: _containers.RepeatedScalarFieldContainer[str]
    lengths: _containers.RepeatedScalarFieldContainer[int]
    page_ids: _containers.RepeatedScalarFieldContainer[str]
    segments: _containers.RepeatedScalarFieldContainer[str]
    hash_buckets: _containers.RepeatedScalarFieldContainer[int]
    control_rows: _containers.RepeatedScalarFieldContainer[int]
    over_cap: _containers.RepeatedScalarFieldContainer[int]
    probabilities: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, arms: _Optional[_Iterable[str]] = ..., ids: _Optional[_Iterable[str]] = ..., lengths: _Optional[_Iterable[int]] = ..., page_ids: _Optional[_Iterable[str]] = ..., segments: _Optional[_Iterable[str]] = ..., hash_buckets: _Optional[_Iterable[int]] = ..., control_rows: _Optional[_Iterable[int]] = ..., over_cap: _Optional[_Iterable[int]] = ..., probabilities: _Optional[_Iterable[float]] = ...) -> None: ...

class ErrorDetail(_message.Message):
    __slots__ = ("field", "rows", "limit_exceeded", "fitting_rows")
    FIELD_FIELD_NUMBER: _ClassVar[int]
    ROWS_FIELD_NUMBER: _ClassVar[int]
    LIMIT_EXCEEDED_FIELD_NUMBER: _ClassVar[int]
    FITTING_ROWS_FIELD_NUMBER: _ClassVar[int]
    field: str
    rows: _containers.RepeatedScalarFieldContainer[int]
    limit_exceeded: bool
    fitting_rows: int
    def __init__(self, field: _Optional[str] = ..., rows: _Optional[_Iterable[int]] = ..., limit_exceeded: bool = ..., fitting_rows: _Optional[int] = ...) -> None: ...
