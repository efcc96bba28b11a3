from betabucket.v1 import types_pb2 as _types_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class DecisionState(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    DECISION_STATE_UNSPECIFIED: _ClassVar[DecisionState]
    DECISION_STATE_PENDING: _ClassVar[DecisionState]
    DECISION_STATE_COUNTED: _ClassVar[DecisionState]
    DECISION_STATE_EXPIRED: _ClassVar[DecisionState]
    DECISION_STATE_RETRACTED: _ClassVar[DecisionState]
    DECISION_STATE_WITHDRAWN: _ClassVar[DecisionState]
DECISION_STATE_UNSPECIFIED: DecisionState
DECISION_STATE_PENDING: DecisionState
DECISION_STATE_COUNTED: DecisionState
DECISION_STATE_EXPIRED: DecisionState
DECISION_STATE_RETRACTED: DecisionState
DECISION_STATE_WITHDRAWN: DecisionState

class CreateBanditRequest(_message.Message):
    __slots__ = ("bandit", "arms", "buckets", "settings", "validate_only")
    BANDIT_FIELD_NUMBER: _ClassVar[int]
    ARMS_FIELD_NUMBER: _ClassVar[int]
    BUCKETS_FIELD_NUMBER: _ClassVar[int]
    SETTINGS_FIELD_NUMBER: _ClassVar[int]
    VALIDATE_ONLY_FIELD_NUMBER: _ClassVar[int]
    bandit: str
    arms: _containers.RepeatedScalarFieldContainer[str]
    buckets: _types_pb2.Buckets
    settings: _types_pb2.Settings
    validate_only: bool
    def __init__(self, bandit: _Optional[str] = ..., arms: _Optional[_Iterable[str]] = ..., buckets: _Optional[_Union[_types_pb2.Buckets, _Mapping]] = ..., settings: _Optional[_Union[_types_pb2.Settings, _Mapping]] = ..., validate_only: bool = ...) -> None: ...

class CreateBanditResponse(_message.Message):
    __slots__ = ("bandit",)
    BANDIT_FIELD_NUMBER: _ClassVar[int]
    bandit: _types_pb2.Bandit
    def __init__(self, bandit: _Optional[_Union[_types_pb2.Bandit, _Mapping]] = ...) -> None: ...

class GetBanditRequest(_message.Message):
    __slots__ = ("bandit",)
    BANDIT_FIELD_NUMBER: _ClassVar[int]
    bandit: str
    def __init__(self, bandit: _Optional[str] = ...) -> None: ...

class GetBanditResponse(_message.Message):
    __slots__ = ("bandit",)
    BANDIT_FIELD_NUMBER: _ClassVar[int]
    bandit: _types_pb2.Bandit
    def __init__(self, bandit: _Optional[_Union[_types_pb2.Bandit, _Mapping]] = ...) -> None: ...

class ListBanditsRequest(_message.Message):
    __slots__ = ("page_size", "page_token")
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    page_size: int
    page_token: str
    def __init__(self, page_size: _Optional[int] = ..., page_token: _Optional[str] = ...) -> None: ...

class ListBanditsResponse(_message.Message):
    __slots__ = ("names", "next_page_token")
    NAMES_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    names: _containers.RepeatedScalarFieldContainer[str]
    next_page_token: str
    def __init__(self, names: _Optional[_Iterable[str]] = ..., next_page_token: _Optional[str] = ...) -> None: ...

class ConfigureBanditRequest(_message.Message):
    __slots__ = ("bandit", "fields", "settings", "expected", "validate_only", "buckets", "expected_buckets")
    BANDIT_FIELD_NUMBER: _ClassVar[int]
    FIELDS_FIELD_NUMBER: _ClassVar[int]
    SETTINGS_FIELD_NUMBER: _ClassVar[int]
    EXPECTED_FIELD_NUMBER: _ClassVar[int]
    VALIDATE_ONLY_FIELD_NUMBER: _ClassVar[int]
    BUCKETS_FIELD_NUMBER: _ClassVar[int]
    EXPECTED_BUCKETS_FIELD_NUMBER: _ClassVar[int]
    bandit: str
    fields: _containers.RepeatedScalarFieldContainer[str]
    settings: _types_pb2.Settings
    expected: _types_pb2.Settings
    validate_only: bool
    buckets: _types_pb2.Buckets
    expected_buckets: _types_pb2.Buckets
    def __init__(self, bandit: _Optional[str] = ..., fields: _Optional[_Iterable[str]] = ..., settings: _Optional[_Union[_types_pb2.Settings, _Mapping]] = ..., expected: _Optional[_Union[_types_pb2.Settings, _Mapping]] = ..., validate_only: bool = ..., buckets: _Optional[_Union[_types_pb2.Buckets, _Mapping]] = ..., expected_buckets: _Optional[_Union[_types_pb2.Buckets, _Mapping]] = ...) -> None: ...

class ConfigureBanditResponse(_message.Message):
    __slots__ = ("bandit",)
    BANDIT_FIELD_NUMBER: _ClassVar[int]
    bandit: _types_pb2.Bandit
    def __init__(self, bandit: _Optional[_Union[_types_pb2.Bandit, _Mapping]] = ...) -> None: ...

class DeleteBanditRequest(_message.Message):
    __slots__ = ("bandit",)
    BANDIT_FIELD_NUMBER: _ClassVar[int]
    bandit: str
    def __init__(self, bandit: _Optional[str] = ...) -> None: ...

class DeleteBanditResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class SelectRequest(_message.Message):
    __slots__ = ("bandit", "segment", "features", "candidates", "exclude", "unit", "request_id", "numbers", "probabilities")
    class FeaturesEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    class NumbersEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: float
        def __init__(self, key: _Optional[str] = ..., value: _Optional[float] = ...) -> None: ...
    BANDIT_FIELD_NUMBER: _ClassVar[int]
    SEGMENT_FIELD_NUMBER: _ClassVar[int]
    FEATURES_FIELD_NUMBER: _ClassVar[int]
    CANDIDATES_FIELD_NUMBER: _ClassVar[int]
    EXCLUDE_FIELD_NUMBER: _ClassVar[int]
    UNIT_FIELD_NUMBER: _ClassVar[int]
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    NUMBERS_FIELD_NUMBER: _ClassVar[int]
    PROBABILITIES_FIELD_NUMBER: _ClassVar[int]
    bandit: str
    segment: str
    features: _containers.ScalarMap[str, str]
    candidates: _types_pb2.NameLists
    exclude: _containers.RepeatedScalarFieldContainer[str]
    unit: str
    request_id: str
    numbers: _containers.ScalarMap[str, float]
    probabilities: bool
    def __init__(self, bandit: _Optional[str] = ..., segment: _Optional[str] = ..., features: _Optional[_Mapping[str, str]] = ..., candidates: _Optional[_Union[_types_pb2.NameLists, _Mapping]] = ..., exclude: _Optional[_Iterable[str]] = ..., unit: _Optional[str] = ..., request_id: _Optional[str] = ..., numbers: _Optional[_Mapping[str, float]] = ..., probabilities: bool = ...) -> None: ...

class SelectResponse(_message.Message):
    __slots__ = ("arm", "id", "segment", "hash_bucket", "explored", "over_cap", "sticky", "probability")
    ARM_FIELD_NUMBER: _ClassVar[int]
    ID_FIELD_NUMBER: _ClassVar[int]
    SEGMENT_FIELD_NUMBER: _ClassVar[int]
    HASH_BUCKET_FIELD_NUMBER: _ClassVar[int]
    EXPLORED_FIELD_NUMBER: _ClassVar[int]
    OVER_CAP_FIELD_NUMBER: _ClassVar[int]
    STICKY_FIELD_NUMBER: _ClassVar[int]
    PROBABILITY_FIELD_NUMBER: _ClassVar[int]
    arm: str
    id: str
    segment: str
    hash_bucket: int
    explored: bool
    over_cap: bool
    sticky: bool
    probability: float
    def __init__(self, arm: _Optional[str] = ..., id: _Optional[str] = ..., segment: _Optional[str] = ..., hash_bucket: _Optional[int] = ..., explored: bool = ..., over_cap: bool = ..., sticky: bool = ..., probability: _Optional[float] = ...) -> None: ...

class SelectBatchRequest(_message.Message):
    __slots__ = ("bandit", "contexts", "candidates", "exclude", "units", "top", "request_id", "validate_only", "probabilities")
    BANDIT_FIELD_NUMBER: _ClassVar[int]
    CONTEXTS_FIELD_NUMBER: _ClassVar[int]
    CANDIDATES_FIELD_NUMBER: _ClassVar[int]
    EXCLUDE_FIELD_NUMBER: _ClassVar[int]
    UNITS_FIELD_NUMBER: _ClassVar[int]
    TOP_FIELD_NUMBER: _ClassVar[int]
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    VALIDATE_ONLY_FIELD_NUMBER: _ClassVar[int]
    PROBABILITIES_FIELD_NUMBER: _ClassVar[int]
    bandit: str
    contexts: _types_pb2.Contexts
    candidates: _types_pb2.NameLists
    exclude: _types_pb2.NameLists
    units: _containers.RepeatedScalarFieldContainer[str]
    top: int
    request_id: str
    validate_only: bool
    probabilities: bool
    def __init__(self, bandit: _Optional[str] = ..., contexts: _Optional[_Union[_types_pb2.Contexts, _Mapping]] = ..., candidates: _Optional[_Union[_types_pb2.NameLists, _Mapping]] = ..., exclude: _Optional[_Union[_types_pb2.NameLists, _Mapping]] = ..., units: _Optional[_Iterable[str]] = ..., top: _Optional[int] = ..., request_id: _Optional[str] = ..., validate_only: bool = ..., probabilities: bool = ...) -> None: ...

class SelectBatchResponse(_message.Message):
    __slots__ = ("decisions", "withdrawable", "sticky")
    DECISIONS_FIELD_NUMBER: _ClassVar[int]
    WITHDRAWABLE_FIELD_NUMBER: _ClassVar[int]
    STICKY_FIELD_NUMBER: _ClassVar[int]
    decisions: _types_pb2.Decisions
    withdrawable: bool
    sticky: bool
    def __init__(self, decisions: _Optional[_Union[_types_pb2.Decisions, _Mapping]] = ..., withdrawable: bool = ..., sticky: bool = ...) -> None: ...

class RerankBatchRequest(_message.Message):
    __slots__ = ("bandit", "contexts", "items", "slot", "scores", "weight", "units", "request_id", "validate_only")
    BANDIT_FIELD_NUMBER: _ClassVar[int]
    CONTEXTS_FIELD_NUMBER: _ClassVar[int]
    ITEMS_FIELD_NUMBER: _ClassVar[int]
    SLOT_FIELD_NUMBER: _ClassVar[int]
    SCORES_FIELD_NUMBER: _ClassVar[int]
    WEIGHT_FIELD_NUMBER: _ClassVar[int]
    UNITS_FIELD_NUMBER: _ClassVar[int]
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    VALIDATE_ONLY_FIELD_NUMBER: _ClassVar[int]
    bandit: str
    contexts: _types_pb2.Contexts
    items: _types_pb2.NameLists
    slot: int
    scores: _containers.RepeatedScalarFieldContainer[float]
    weight: float
    units: _containers.RepeatedScalarFieldContainer[str]
    request_id: str
    validate_only: bool
    def __init__(self, bandit: _Optional[str] = ..., contexts: _Optional[_Union[_types_pb2.Contexts, _Mapping]] = ..., items: _Optional[_Union[_types_pb2.NameLists, _Mapping]] = ..., slot: _Optional[int] = ..., scores: _Optional[_Iterable[float]] = ..., weight: _Optional[float] = ..., units: _Optional[_Iterable[str]] = ..., request_id: _Optional[str] = ..., validate_only: bool = ...) -> None: ...

class RerankBatchResponse(_message.Message):
    __slots__ = ("decisions", "positions", "withdrawable")
    DECISIONS_FIELD_NUMBER: _ClassVar[int]
    POSITIONS_FIELD_NUMBER: _ClassVar[int]
    WITHDRAWABLE_FIELD_NUMBER: _ClassVar[int]
    decisions: _types_pb2.Decisions
    positions: _containers.RepeatedScalarFieldContainer[int]
    withdrawable: bool
    def __init__(self, decisions: _Optional[_Union[_types_pb2.Decisions, _Mapping]] = ..., positions: _Optional[_Iterable[int]] = ..., withdrawable: bool = ...) -> None: ...

class AssignBatchRequest(_message.Message):
    __slots__ = ("bandit", "contexts", "arms", "request_id", "validate_only", "probabilities")
    BANDIT_FIELD_NUMBER: _ClassVar[int]
    CONTEXTS_FIELD_NUMBER: _ClassVar[int]
    ARMS_FIELD_NUMBER: _ClassVar[int]
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    VALIDATE_ONLY_FIELD_NUMBER: _ClassVar[int]
    PROBABILITIES_FIELD_NUMBER: _ClassVar[int]
    bandit: str
    contexts: _types_pb2.Contexts
    arms: _containers.RepeatedScalarFieldContainer[str]
    request_id: str
    validate_only: bool
    probabilities: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, bandit: _Optional[str] = ..., contexts: _Optional[_Union[_types_pb2.Contexts, _Mapping]] = ..., arms: _Optional[_Iterable[str]] = ..., request_id: _Optional[str] = ..., validate_only: bool = ..., probabilities: _Optional[_Iterable[float]] = ...) -> None: ...

class AssignBatchResponse(_message.Message):
    __slots__ = ("decisions", "withdrawable")
    DECISIONS_FIELD_NUMBER: _ClassVar[int]
    WITHDRAWABLE_FIELD_NUMBER: _ClassVar[int]
    decisions: _types_pb2.Decisions
    withdrawable: bool
    def __init__(self, decisions: _Optional[_Union[_types_pb2.Decisions, _Mapping]] = ..., withdrawable: bool = ...) -> None: ...

class WithdrawRequest(_message.Message):
    __slots__ = ("bandit", "withdrawals")
    BANDIT_FIELD_NUMBER: _ClassVar[int]
    WITHDRAWALS_FIELD_NUMBER: _ClassVar[int]
    bandit: str
    withdrawals: _containers.RepeatedCompositeFieldContainer[Withdrawal]
    def __init__(self, bandit: _Optional[str] = ..., withdrawals: _Optional[_Iterable[_Union[Withdrawal, _Mapping]]] = ...) -> None: ...

class Withdrawal(_message.Message):
    __slots__ = ("request_id", "rows")
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    ROWS_FIELD_NUMBER: _ClassVar[int]
    request_id: str
    rows: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, request_id: _Optional[str] = ..., rows: _Optional[_Iterable[int]] = ...) -> None: ...

class WithdrawResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class PrefetchRequest(_message.Message):
    __slots__ = ("bandit", "contexts", "candidates", "exclude", "max_age", "probabilities")
    BANDIT_FIELD_NUMBER: _ClassVar[int]
    CONTEXTS_FIELD_NUMBER: _ClassVar[int]
    CANDIDATES_FIELD_NUMBER: _ClassVar[int]
    EXCLUDE_FIELD_NUMBER: _ClassVar[int]
    MAX_AGE_FIELD_NUMBER: _ClassVar[int]
    PROBABILITIES_FIELD_NUMBER: _ClassVar[int]
    bandit: str
    contexts: _types_pb2.Contexts
    candidates: _types_pb2.NameLists
    exclude: _types_pb2.NameLists
    max_age: float
    probabilities: bool
    def __init__(self, bandit: _Optional[str] = ..., contexts: _Optional[_Union[_types_pb2.Contexts, _Mapping]] = ..., candidates: _Optional[_Union[_types_pb2.NameLists, _Mapping]] = ..., exclude: _Optional[_Union[_types_pb2.NameLists, _Mapping]] = ..., max_age: _Optional[float] = ..., probabilities: bool = ...) -> None: ...

class PrefetchResponse(_message.Message):
    __slots__ = ("decisions", "max_age", "max_arm_share", "units_matter", "rewards_wait")
    DECISIONS_FIELD_NUMBER: _ClassVar[int]
    MAX_AGE_FIELD_NUMBER: _ClassVar[int]
    MAX_ARM_SHARE_FIELD_NUMBER: _ClassVar[int]
    UNITS_MATTER_FIELD_NUMBER: _ClassVar[int]
    REWARDS_WAIT_FIELD_NUMBER: _ClassVar[int]
    decisions: _types_pb2.Decisions
    max_age: float
    max_arm_share: float
    units_matter: bool
    rewards_wait: bool
    def __init__(self, decisions: _Optional[_Union[_types_pb2.Decisions, _Mapping]] = ..., max_age: _Optional[float] = ..., max_arm_share: _Optional[float] = ..., units_matter: bool = ..., rewards_wait: bool = ...) -> None: ...

class ReportServedRequest(_message.Message):
    __slots__ = ("bandit", "ids", "over_cap_count")
    BANDIT_FIELD_NUMBER: _ClassVar[int]
    IDS_FIELD_NUMBER: _ClassVar[int]
    OVER_CAP_COUNT_FIELD_NUMBER: _ClassVar[int]
    bandit: str
    ids: _containers.RepeatedScalarFieldContainer[str]
    over_cap_count: int
    def __init__(self, bandit: _Optional[str] = ..., ids: _Optional[_Iterable[str]] = ..., over_cap_count: _Optional[int] = ...) -> None: ...

class ReportServedResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class ExplainRequest(_message.Message):
    __slots__ = ("bandit", "id")
    BANDIT_FIELD_NUMBER: _ClassVar[int]
    ID_FIELD_NUMBER: _ClassVar[int]
    bandit: str
    id: str
    def __init__(self, bandit: _Optional[str] = ..., id: _Optional[str] = ...) -> None: ...

class ExplainResponse(_message.Message):
    __slots__ = ("arm", "segment", "hash_bucket", "decided_at", "explored", "assigned", "position", "state", "reward", "value", "expires_at", "settings_version")
    ARM_FIELD_NUMBER: _ClassVar[int]
    SEGMENT_FIELD_NUMBER: _ClassVar[int]
    HASH_BUCKET_FIELD_NUMBER: _ClassVar[int]
    DECIDED_AT_FIELD_NUMBER: _ClassVar[int]
    EXPLORED_FIELD_NUMBER: _ClassVar[int]
    ASSIGNED_FIELD_NUMBER: _ClassVar[int]
    POSITION_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    REWARD_FIELD_NUMBER: _ClassVar[int]
    VALUE_FIELD_NUMBER: _ClassVar[int]
    EXPIRES_AT_FIELD_NUMBER: _ClassVar[int]
    SETTINGS_VERSION_FIELD_NUMBER: _ClassVar[int]
    arm: str
    segment: str
    hash_bucket: int
    decided_at: float
    explored: bool
    assigned: bool
    position: int
    state: DecisionState
    reward: float
    value: float
    expires_at: float
    settings_version: int
    def __init__(self, arm: _Optional[str] = ..., segment: _Optional[str] = ..., hash_bucket: _Optional[int] = ..., decided_at: _Optional[float] = ..., explored: bool = ..., assigned: bool = ..., position: _Optional[int] = ..., state: _Optional[_Union[DecisionState, str]] = ..., reward: _Optional[float] = ..., value: _Optional[float] = ..., expires_at: _Optional[float] = ..., settings_version: _Optional[int] = ...) -> None: ...

class FindBucketsRequest(_message.Message):
    __slots__ = ("bandit", "contexts")
    BANDIT_FIELD_NUMBER: _ClassVar[int]
    CONTEXTS_FIELD_NUMBER: _ClassVar[int]
    bandit: str
    contexts: _types_pb2.Contexts
    def __init__(self, bandit: _Optional[str] = ..., contexts: _Optional[_Union[_types_pb2.Contexts, _Mapping]] = ...) -> None: ...

class FindBucketsResponse(_message.Message):
    __slots__ = ("segments", "hash_buckets")
    SEGMENTS_FIELD_NUMBER: _ClassVar[int]
    HASH_BUCKETS_FIELD_NUMBER: _ClassVar[int]
    segments: _containers.RepeatedScalarFieldContainer[str]
    hash_buckets: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, segments: _Optional[_Iterable[str]] = ..., hash_buckets: _Optional[_Iterable[int]] = ...) -> None: ...

class UpdateRequest(_message.Message):
    __slots__ = ("bandit", "id", "reward", "occurred_at", "stamped", "value")
    BANDIT_FIELD_NUMBER: _ClassVar[int]
    ID_FIELD_NUMBER: _ClassVar[int]
    REWARD_FIELD_NUMBER: _ClassVar[int]
    OCCURRED_AT_FIELD_NUMBER: _ClassVar[int]
    STAMPED_FIELD_NUMBER: _ClassVar[int]
    VALUE_FIELD_NUMBER: _ClassVar[int]
    bandit: str
    id: str
    reward: float
    occurred_at: float
    stamped: bool
    value: float
    def __init__(self, bandit: _Optional[str] = ..., id: _Optional[str] = ..., reward: _Optional[float] = ..., occurred_at: _Optional[float] = ..., stamped: bool = ..., value: _Optional[float] = ...) -> None: ...

class UpdateResponse(_message.Message):
    __slots__ = ("status",)
    STATUS_FIELD_NUMBER: _ClassVar[int]
    status: _types_pb2.UpdateStatus
    def __init__(self, status: _Optional[_Union[_types_pb2.UpdateStatus, str]] = ...) -> None: ...

class UpdateBatchRequest(_message.Message):
    __slots__ = ("bandit", "ids", "rewards", "occurred_at", "stamped", "values")
    BANDIT_FIELD_NUMBER: _ClassVar[int]
    IDS_FIELD_NUMBER: _ClassVar[int]
    REWARDS_FIELD_NUMBER: _ClassVar[int]
    OCCURRED_AT_FIELD_NUMBER: _ClassVar[int]
    STAMPED_FIELD_NUMBER: _ClassVar[int]
    VALUES_FIELD_NUMBER: _ClassVar[int]
    bandit: str
    ids: _containers.RepeatedScalarFieldContainer[str]
    rewards: _containers.RepeatedScalarFieldContainer[float]
    occurred_at: _containers.RepeatedScalarFieldContainer[float]
    stamped: _containers.RepeatedScalarFieldContainer[bool]
    values: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, bandit: _Optional[str] = ..., ids: _Optional[_Iterable[str]] = ..., rewards: _Optional[_Iterable[float]] = ..., occurred_at: _Optional[_Iterable[float]] = ..., stamped: _Optional[_Iterable[bool]] = ..., values: _Optional[_Iterable[float]] = ...) -> None: ...

class UpdateBatchResponse(_message.Message):
    __slots__ = ("statuses",)
    STATUSES_FIELD_NUMBER: _ClassVar[int]
    statuses: _containers.RepeatedScalarFieldContainer[_types_pb2.UpdateStatus]
    def __init__(self, statuses: _Optional[_Iterable[_Union[_types_pb2.UpdateStatus, str]]] = ...) -> None: ...

class RetractRequest(_message.Message):
    __slots__ = ("bandit", "ids")
    BANDIT_FIELD_NUMBER: _ClassVar[int]
    IDS_FIELD_NUMBER: _ClassVar[int]
    bandit: str
    ids: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, bandit: _Optional[str] = ..., ids: _Optional[_Iterable[str]] = ...) -> None: ...

class RetractResponse(_message.Message):
    __slots__ = ("statuses",)
    STATUSES_FIELD_NUMBER: _ClassVar[int]
    statuses: _containers.RepeatedScalarFieldContainer[_types_pb2.UpdateStatus]
    def __init__(self, statuses: _Optional[_Iterable[_Union[_types_pb2.UpdateStatus, str]]] = ...) -> None: ...

class RecordRequest(_message.Message):
    __slots__ = ("bandit", "contexts", "arms", "trials", "successes", "key", "keep_key", "validate_only", "occurred_at", "allow_partial", "squares", "values", "value_squares", "valued")
    BANDIT_FIELD_NUMBER: _ClassVar[int]
    CONTEXTS_FIELD_NUMBER: _ClassVar[int]
    ARMS_FIELD_NUMBER: _ClassVar[int]
    TRIALS_FIELD_NUMBER: _ClassVar[int]
    SUCCESSES_FIELD_NUMBER: _ClassVar[int]
    KEY_FIELD_NUMBER: _ClassVar[int]
    KEEP_KEY_FIELD_NUMBER: _ClassVar[int]
    VALIDATE_ONLY_FIELD_NUMBER: _ClassVar[int]
    OCCURRED_AT_FIELD_NUMBER: _ClassVar[int]
    ALLOW_PARTIAL_FIELD_NUMBER: _ClassVar[int]
    SQUARES_FIELD_NUMBER: _ClassVar[int]
    VALUES_FIELD_NUMBER: _ClassVar[int]
    VALUE_SQUARES_FIELD_NUMBER: _ClassVar[int]
    VALUED_FIELD_NUMBER: _ClassVar[int]
    bandit: str
    contexts: _types_pb2.Contexts
    arms: _containers.RepeatedScalarFieldContainer[str]
    trials: _containers.RepeatedScalarFieldContainer[float]
    successes: _containers.RepeatedScalarFieldContainer[float]
    key: str
    keep_key: bool
    validate_only: bool
    occurred_at: _containers.RepeatedScalarFieldContainer[float]
    allow_partial: bool
    squares: _containers.RepeatedScalarFieldContainer[float]
    values: _containers.RepeatedScalarFieldContainer[float]
    value_squares: _containers.RepeatedScalarFieldContainer[float]
    valued: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, bandit: _Optional[str] = ..., contexts: _Optional[_Union[_types_pb2.Contexts, _Mapping]] = ..., arms: _Optional[_Iterable[str]] = ..., trials: _Optional[_Iterable[float]] = ..., successes: _Optional[_Iterable[float]] = ..., key: _Optional[str] = ..., keep_key: bool = ..., validate_only: bool = ..., occurred_at: _Optional[_Iterable[float]] = ..., allow_partial: bool = ..., squares: _Optional[_Iterable[float]] = ..., values: _Optional[_Iterable[float]] = ..., value_squares: _Optional[_Iterable[float]] = ..., valued: _Optional[_Iterable[float]] = ...) -> None: ...

class RecordResponse(_message.Message):
    __slots__ = ("duplicate", "refused_rows")
    DUPLICATE_FIELD_NUMBER: _ClassVar[int]
    REFUSED_ROWS_FIELD_NUMBER: _ClassVar[int]
    duplicate: bool
    refused_rows: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, duplicate: bool = ..., refused_rows: _Optional[_Iterable[int]] = ...) -> None: ...

class UndoRecordRequest(_message.Message):
    __slots__ = ("record",)
    RECORD_FIELD_NUMBER: _ClassVar[int]
    record: RecordRequest
    def __init__(self, record: _Optional[_Union[RecordRequest, _Mapping]] = ...) -> None: ...

class UndoRecordResponse(_message.Message):
    __slots__ = ("duplicate",)
    DUPLICATE_FIELD_NUMBER: _ClassVar[int]
    duplicate: bool
    def __init__(self, duplicate: bool = ...) -> None: ...

class AddArmsRequest(_message.Message):
    __slots__ = ("bandit", "names", "prior", "features", "replace_features")
    BANDIT_FIELD_NUMBER: _ClassVar[int]
    NAMES_FIELD_NUMBER: _ClassVar[int]
    PRIOR_FIELD_NUMBER: _ClassVar[int]
    FEATURES_FIELD_NUMBER: _ClassVar[int]
    REPLACE_FEATURES_FIELD_NUMBER: _ClassVar[int]
    bandit: str
    names: _containers.RepeatedScalarFieldContainer[str]
    prior: _types_pb2.Prior
    features: _containers.RepeatedCompositeFieldContainer[_types_pb2.FeatureColumn]
    replace_features: bool
    def __init__(self, bandit: _Optional[str] = ..., names: _Optional[_Iterable[str]] = ..., prior: _Optional[_Union[_types_pb2.Prior, _Mapping]] = ..., features: _Optional[_Iterable[_Union[_types_pb2.FeatureColumn, _Mapping]]] = ..., replace_features: bool = ...) -> None: ...

class AddArmsResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class SetArmStateRequest(_message.Message):
    __slots__ = ("bandit", "names", "state")
    BANDIT_FIELD_NUMBER: _ClassVar[int]
    NAMES_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    bandit: str
    names: _containers.RepeatedScalarFieldContainer[str]
    state: _types_pb2.ArmState
    def __init__(self, bandit: _Optional[str] = ..., names: _Optional[_Iterable[str]] = ..., state: _Optional[_Union[_types_pb2.ArmState, str]] = ...) -> None: ...

class SetArmStateResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class RenameArmRequest(_message.Message):
    __slots__ = ("bandit", "old", "new", "key", "validate_only")
    BANDIT_FIELD_NUMBER: _ClassVar[int]
    OLD_FIELD_NUMBER: _ClassVar[int]
    NEW_FIELD_NUMBER: _ClassVar[int]
    KEY_FIELD_NUMBER: _ClassVar[int]
    VALIDATE_ONLY_FIELD_NUMBER: _ClassVar[int]
    bandit: str
    old: str
    new: str
    key: str
    validate_only: bool
    def __init__(self, bandit: _Optional[str] = ..., old: _Optional[str] = ..., new: _Optional[str] = ..., key: _Optional[str] = ..., validate_only: bool = ...) -> None: ...

class RenameArmResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class ResetArmsRequest(_message.Message):
    __slots__ = ("bandit", "names", "key")
    BANDIT_FIELD_NUMBER: _ClassVar[int]
    NAMES_FIELD_NUMBER: _ClassVar[int]
    KEY_FIELD_NUMBER: _ClassVar[int]
    bandit: str
    names: _containers.RepeatedScalarFieldContainer[str]
    key: str
    def __init__(self, bandit: _Optional[str] = ..., names: _Optional[_Iterable[str]] = ..., key: _Optional[str] = ...) -> None: ...

class ResetArmsResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class ReopenArmsRequest(_message.Message):
    __slots__ = ("bandit", "names", "key")
    BANDIT_FIELD_NUMBER: _ClassVar[int]
    NAMES_FIELD_NUMBER: _ClassVar[int]
    KEY_FIELD_NUMBER: _ClassVar[int]
    bandit: str
    names: _containers.RepeatedScalarFieldContainer[str]
    key: str
    def __init__(self, bandit: _Optional[str] = ..., names: _Optional[_Iterable[str]] = ..., key: _Optional[str] = ...) -> None: ...

class ReopenArmsResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class ForgetArmsRequest(_message.Message):
    __slots__ = ("bandit", "names")
    BANDIT_FIELD_NUMBER: _ClassVar[int]
    NAMES_FIELD_NUMBER: _ClassVar[int]
    bandit: str
    names: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, bandit: _Optional[str] = ..., names: _Optional[_Iterable[str]] = ...) -> None: ...

class ForgetArmsResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class ForgetSegmentsRequest(_message.Message):
    __slots__ = ("bandit", "names")
    BANDIT_FIELD_NUMBER: _ClassVar[int]
    NAMES_FIELD_NUMBER: _ClassVar[int]
    bandit: str
    names: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, bandit: _Optional[str] = ..., names: _Optional[_Iterable[str]] = ...) -> None: ...

class ForgetSegmentsResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class ListArmsRequest(_message.Message):
    __slots__ = ("bandit", "page_size", "page_token")
    BANDIT_FIELD_NUMBER: _ClassVar[int]
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    bandit: str
    page_size: int
    page_token: str
    def __init__(self, bandit: _Optional[str] = ..., page_size: _Optional[int] = ..., page_token: _Optional[str] = ...) -> None: ...

class ListArmsResponse(_message.Message):
    __slots__ = ("arms", "next_page_token")
    ARMS_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    arms: _containers.RepeatedCompositeFieldContainer[_types_pb2.Arm]
    next_page_token: str
    def __init__(self, arms: _Optional[_Iterable[_Union[_types_pb2.Arm, _Mapping]]] = ..., next_page_token: _Optional[str] = ...) -> None: ...

class ListGraduatesRequest(_message.Message):
    __slots__ = ("bandit", "page_size", "cursor")
    BANDIT_FIELD_NUMBER: _ClassVar[int]
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    CURSOR_FIELD_NUMBER: _ClassVar[int]
    bandit: str
    page_size: int
    cursor: str
    def __init__(self, bandit: _Optional[str] = ..., page_size: _Optional[int] = ..., cursor: _Optional[str] = ...) -> None: ...

class ListGraduatesResponse(_message.Message):
    __slots__ = ("arms", "cursor")
    ARMS_FIELD_NUMBER: _ClassVar[int]
    CURSOR_FIELD_NUMBER: _ClassVar[int]
    arms: _containers.RepeatedCompositeFieldContainer[_types_pb2.Arm]
    cursor: str
    def __init__(self, arms: _Optional[_Iterable[_Union[_types_pb2.Arm, _Mapping]]] = ..., cursor: _Optional[str] = ...) -> None: ...

class ListPosteriorsRequest(_message.Message):
    __slots__ = ("bandit", "context", "page_size", "page_token")
    BANDIT_FIELD_NUMBER: _ClassVar[int]
    CONTEXT_FIELD_NUMBER: _ClassVar[int]
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    bandit: str
    context: _types_pb2.Contexts
    page_size: int
    page_token: str
    def __init__(self, bandit: _Optional[str] = ..., context: _Optional[_Union[_types_pb2.Contexts, _Mapping]] = ..., page_size: _Optional[int] = ..., page_token: _Optional[str] = ...) -> None: ...

class ListPosteriorsResponse(_message.Message):
    __slots__ = ("segments", "hash_buckets", "arms", "alphas", "betas", "trials", "successes", "pending", "next_page_token", "values", "mean_values", "valued", "value_squares")
    SEGMENTS_FIELD_NUMBER: _ClassVar[int]
    HASH_BUCKETS_FIELD_NUMBER: _ClassVar[int]
    ARMS_FIELD_NUMBER: _ClassVar[int]
    ALPHAS_FIELD_NUMBER: _ClassVar[int]
    BETAS_FIELD_NUMBER: _ClassVar[int]
    TRIALS_FIELD_NUMBER: _ClassVar[int]
    SUCCESSES_FIELD_NUMBER: _ClassVar[int]
    PENDING_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    VALUES_FIELD_NUMBER: _ClassVar[int]
    MEAN_VALUES_FIELD_NUMBER: _ClassVar[int]
    VALUED_FIELD_NUMBER: _ClassVar[int]
    VALUE_SQUARES_FIELD_NUMBER: _ClassVar[int]
    segments: _containers.RepeatedScalarFieldContainer[str]
    hash_buckets: _containers.RepeatedScalarFieldContainer[int]
    arms: _containers.RepeatedScalarFieldContainer[str]
    alphas: _containers.RepeatedScalarFieldContainer[float]
    betas: _containers.RepeatedScalarFieldContainer[float]
    trials: _containers.RepeatedScalarFieldContainer[float]
    successes: _containers.RepeatedScalarFieldContainer[float]
    pending: _containers.RepeatedScalarFieldContainer[int]
    next_page_token: str
    values: _containers.RepeatedScalarFieldContainer[float]
    mean_values: _containers.RepeatedScalarFieldContainer[float]
    valued: _containers.RepeatedScalarFieldContainer[float]
    value_squares: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, segments: _Optional[_Iterable[str]] = ..., hash_buckets: _Optional[_Iterable[int]] = ..., arms: _Optional[_Iterable[str]] = ..., alphas: _Optional[_Iterable[float]] = ..., betas: _Optional[_Iterable[float]] = ..., trials: _Optional[_Iterable[float]] = ..., successes: _Optional[_Iterable[float]] = ..., pending: _Optional[_Iterable[int]] = ..., next_page_token: _Optional[str] = ..., values: _Optional[_Iterable[float]] = ..., mean_values: _Optional[_Iterable[float]] = ..., valued: _Optional[_Iterable[float]] = ..., value_squares: _Optional[_Iterable[float]] = ...) -> None: ...
