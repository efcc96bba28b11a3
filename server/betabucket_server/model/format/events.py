"""Everything that can happen to a bandit. These are stored, so their fields are part of the format.

A `tag` is a random number, chosen once so that every fold gives the same one to what the event
makes. An event that names arms or segments by number says `as_of` which sequence they had those
numbers; a row whose arm or segment has been forgotten since is passed over.
"""

from typing import ClassVar

from msgspec import Struct

from betabucket_server.model.arrays.types import Bytes, Codes, Floats, Int32s, Ints, Words
from betabucket_server.model.buckets import Features, Segments
from betabucket_server.model.format.records import ArmState
from betabucket_server.model.settings import Prior, Settings


class _Event(Struct, tag=True, tag_field="event", forbid_unknown_fields=True, omit_defaults=True):
    """To pass over an unknown field would be to count otherwise than the server that wrote it."""

    time: float

    # The first version of the stored format whose readers take it rightly: this kind of event,
    # and each field that needs a later one when it is not None.
    since: ClassVar[int] = 1
    fields_since: ClassVar[dict[str, int]] = {}


# A hashed context, as the name and value of each feature that it has. A rare value is left empty.
Pairs = tuple[tuple[str, str], ...]


class CommonValues(Struct, omit_defaults=True):
    """Values of features that became common, and so may have their text stored."""

    texts: dict[int, list[str]] = {}  # under `Features`, by the feature's slot
    contexts: dict[int, list[Pairs]] = {}  # under `Hashed`, by bucket


class Tick(_Event):
    """Time passed: do some of the work that has fallen due."""

    # Names change no count. A reader of version 1 passes over them here, and would stop at an
    # event of their own.
    named: CommonValues | None = None


class Configured(_Event):
    fields: list[str]
    settings: Settings
    expected: Settings | None
    tag: int
    buckets: Features | Segments | None = None
    expected_buckets: Features | Segments | None = None

    fields_since: ClassVar = {"buckets": 2}


class ArmsAdded(_Event):
    names: list[str]
    prior: Prior | None
    tag: int
    features: list[dict[str, str]] | None = None  # of each


class ArmsMoved(_Event):
    names: list[str]
    state: ArmState


class ArmsChanged(_Event):
    """A change that a retry must not make again."""

    key: str  # of the request; or empty

    since: ClassVar[int] = 2


class ArmRenamed(ArmsChanged):
    old: str
    new: str


class ArmsReset(ArmsChanged):
    names: list[str]
    tag: int


class ArmsReopened(ArmsChanged):
    names: list[str]


class ArmsForgotten(_Event):
    names: list[str]


class ArmsFirstShown(_Event):
    as_of: int
    arms: Ints


class SegmentsSeen(_Event):
    """Open segments were met for the first time, or after their lease ran out."""

    names: list[str]
    tag: int


class SegmentsForgotten(_Event):
    names: list[str]
    tag: int


class Shown(_Event):
    """One call's decisions, with consecutive serials. For lists, the page ids come last."""

    request_id: str
    as_of: int
    revision: int
    first_serial: int
    buckets: Int32s
    arms: Int32s
    tallies: Bytes  # each plus one
    lengths: Int32s | None  # of the lists
    codes: Codes | None = None  # of each row's context
    placements: Codes | None = None  # of each decision, where the ids have them

    fields_since: ClassVar = {"placements": 2}


class Served(_Event):
    """Decisions that were fetched ahead reached someone. Their ids are kept as they came."""

    ids: Bytes

    since: ClassVar[int] = 2


class Stuck(_Event):
    """Decisions for units to keep. One stands only if its unit still has what the writer saw."""

    since: ClassVar[int] = 2

    request_id: str
    as_of: int
    rows: Int32s  # of the request
    ids: Bytes
    units: Ints  # their keys; -1 for a decision that is only to be counted as shown
    replaced: Words  # the serial of the decision that each unit had; 0 for none


class Withdrawn(_Event):
    rows_by_request: dict[str, list[int]]  # no rows means all


def joined_rows(withdrawals: list[list[int]]) -> list[int]:
    """Join withdrawals of one request."""
    return sorted(set().union(*withdrawals)) if all(withdrawals) else []


class Reported(_Event):
    """The ids are kept as they came, for the fold to judge after all that went before."""

    ids: Bytes
    rewards: Floats
    occurred_at: Floats
    values: Floats | None = None  # [the total or NaN, its time as the caller gave it; rows]

    fields_since: ClassVar = {"values": 2}


class Retracted(_Event):
    since: ClassVar[int] = 2

    ids: Bytes


class Recorded(_Event):
    key: str
    keep_key: bool
    as_of: int
    buckets: Ints
    arms: Ints
    trials: Floats
    successes: Floats
    revision: int = 0  # whose features `codes` has
    codes: Codes | None = None
    occurred_at: Floats | None = None  # 0 for a row with no time
    squares: Floats | None = None  # They change no count, so version 1 may pass over them.
    values: Floats | None = None  # [the successes that have values, Σ value, Σ value², rows]

    # Version 1 would age it from the wrong time.
    fields_since: ClassVar = {"occurred_at": 2, "values": 2}


class RecordUndone(_Event):
    record: Recorded  # with the `as_of` that it had

    since: ClassVar[int] = 2


Event = (
    Tick
    | Configured
    | ArmsAdded
    | ArmsMoved
    | ArmRenamed
    | ArmsReset
    | ArmsReopened
    | ArmsForgotten
    | ArmsFirstShown
    | SegmentsSeen
    | SegmentsForgotten
    | Shown
    | Served
    | Stuck
    | Withdrawn
    | Reported
    | Retracted
    | Recorded
    | RecordUndone
)
