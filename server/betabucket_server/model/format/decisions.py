"""Decisions as columns, and the tags that tie their numbers to what those stood for."""

from typing import Any, NamedTuple, cast

import numpy as np
from numpy import uint64

from betabucket_server.model.arrays.compiler import inlined, kernel
from betabucket_server.model.arrays.types import Array, Bytes, Flags, Int32s, Ints, Records
from betabucket_server.model.format.siphash import rotate

GROUPS = 32  # of units, in the tallies
NONE = -1
# A serial's top two bits are its kind. An ordinary one begins with 0.
KIND_SHIFT = uint64(62)
AHEAD = uint64(0b10)  # fetched ahead
ASSIGNED = uint64(0b11)  # for an arm that the caller chose

DECISION = np.dtype(
    [
        ("serial", "u8"),
        ("time", "f8"),
        ("revision", "i8"),
        ("bucket", "i8"),
        # NONE for a page, in the control group, and where no arm was eligible.
        ("arm", "i4"),
        # The group of units, plus GROUPS in the control group; NONE if it stands for no request.
        ("tally", "i4"),
        # Its place in a list, from 1. Where that is 0, the next two mean nothing.
        ("place", "u2"),
        ("comparison", "u2"),  # the decisions whose places it can fairly be compared with
        ("weight", "f4"),  # of its failure
        # The rest is derived. A tag of 0 marks a decision that is not, or no longer, the bandit's.
        ("tag", "u8"),
        ("closes_at", "f8"),
        ("deadline", "f8"),
    ]
)


class Tables(NamedTuple):
    """Where the tags of a decision's numbers are found. A bandit may have no segments."""

    arms: Records
    segments: Records
    revisions: Records


def by_decision(by_row: Array, lengths: Ints | Int32s | None) -> Array:
    """Repeat a call's rows in the order of its ids: each list's decisions, then all the pages."""
    if lengths is None:
        return by_row
    return cast(Array, np.concatenate([np.repeat(by_row, lengths, axis=0), by_row]))


def fetched_ahead(decisions: Records) -> Flags:
    """Which decisions are the bandit's own, and were made before any request for them."""
    return cast(Flags, (decisions["serial"] >> KIND_SHIFT == AHEAD) & (decisions["tag"] != 0))


@kernel
def consecutive(
    first_serial: int, time: float, revision: int, buckets: Int32s, arms: Int32s, tallies: Bytes
) -> Records:
    """Return one call's decisions, untagged. `tallies` are each plus one."""
    decisions = np.zeros(len(arms), DECISION)
    for i in range(len(arms)):
        decision = decisions[i]
        decision.serial, decision.time, decision.revision = first_serial + i, time, revision
        decision.bucket, decision.arm = buckets[i], arms[i]
        decision.tally = np.int32(tallies[i]) - 1
    return decisions


@kernel
def identify(
    decisions: Records, arms: Records, segments: Records, revisions: Records, as_of: int
) -> None:
    """Tag each decision whose arm, segment and revision all date from `as_of` or before.

    A hashed bandit has no segments, and its buckets need no tag.
    """
    for i in range(len(decisions)):
        decision = decisions[i]
        revision = _tag_of(revisions, decision.revision, as_of)
        arm = uint64(1) if decision.arm == NONE else _tag_of(arms, decision.arm, as_of)
        segment = _tag_of(segments, decision.bucket, as_of) if len(segments) else uint64(1)
        known = revision != 0 and arm != 0 and segment != 0 and decision.bucket != NONE
        mixed = revision ^ rotate(arm, 21) ^ rotate(segment, 42) | uint64(1)
        decision.tag = mixed if known else uint64(0)


@inlined
def _tag_of(table: Records, number: int, as_of: int) -> Any:
    if 0 <= number < len(table) and table[number].born <= as_of:
        return table[number].tag
    return uint64(0)
