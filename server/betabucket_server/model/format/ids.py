"""Decisions as columns, and the ids that stand for them.

An id is 30 bytes in URL-safe base64: three little-endian words, then 48 bits of SipHash-2-4.

    serial (64) | time in ms (44), revision (20) | bucket (32), arm + 1 (24), tally + 1 (8)

The check is keyed with the bandit's secret, and covers a fourth word that is not in the id: the
tags of its arm, segment and revision. When one of their numbers changes hands, the check fails.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy import uint64

from betabucket_server.model.arrays.compiler import inlined, kernel, vector_kernel
from betabucket_server.model.arrays.types import Bytes, Int32s, Records, Words

ID_LENGTH = 40
GROUPS = 32  # of units, in the tallies
NONE = -1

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
        # The rest is derived. A tag of 0 marks a decision that is not, or no longer, the bandit's.
        ("tag", "u8"),
        ("closes_at", "f8"),
        ("deadline", "f8"),
    ]
)

# The records of the arms, the segments and the revisions.
Tables = tuple[Records, Records, Records]

_ALPHABET = np.frombuffer(
    b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_", np.uint8
).copy()
_DIGITS = np.full(256, 255, np.uint8)
_DIGITS[_ALPHABET] = np.arange(64)
_PAIRS = np.add.outer(_ALPHABET, _ALPHABET.astype(np.uint16) << 8).ravel()
_MALFORMED = "?" * ID_LENGTH


def id_rows(texts: Sequence[str]) -> Bytes:
    """Lay ids out as rows of ASCII. Text that cannot be an id becomes a row that is none."""
    if set(map(len, texts)) != {ID_LENGTH}:
        texts = [text if len(text) == ID_LENGTH else _MALFORMED for text in texts]
    joined = bytearray("".join(texts), "ascii", "replace")
    return np.frombuffer(joined, np.uint8).reshape(-1, ID_LENGTH)


@kernel
def unpack(ids: Bytes) -> Words:
    """Return each id's three words and its check. A row that is not base64 gets no valid check."""
    words = np.empty((len(ids), 4), uint64)
    raw = words.view(np.uint8)
    for row in range(len(ids)):
        seen = 0
        for group in range(10):
            bits = 0
            for i in range(4):
                digit = _DIGITS[ids[row, 4 * group + i]]
                bits = bits << 6 | digit
                seen |= digit
            for i in range(3):
                raw[row, 3 * group + i] = bits >> (16 - 8 * i)
        raw[row, 30] = raw[row, 31] = seen >> 6
    return words


@kernel
def claims(words: Words) -> Records:
    """Return the decisions that unpacked ids claim to be, untagged and unchecked."""
    decisions = np.zeros(len(words), DECISION)
    for i in range(len(words)):
        decision = decisions[i]
        decision.serial = words[i, 0]
        decision.time = (words[i, 1] >> uint64(20)) / 1000
        decision.revision = words[i, 1] & uint64(2**20 - 1)
        decision.bucket = words[i, 2] >> uint64(32)
        decision.arm = np.int64(words[i, 2] >> uint64(8) & uint64(2**24 - 1)) - 1
        decision.tally = np.int64(words[i, 2] & uint64(255)) - 1
    return decisions


@kernel
def consecutive(
    stamp: tuple[int, float, int], buckets: Int32s, arms: Int32s, tallies: Bytes
) -> Records:
    """Return one call's decisions, untagged, from its first serial, its time and its revision."""
    decisions = np.empty(len(arms), DECISION)
    for i in range(len(arms)):
        decision = decisions[i]
        decision.serial, decision.time, decision.revision = stamp[0] + i, stamp[1], stamp[2]
        decision.bucket, decision.arm, decision.tally = (
            buckets[i],
            arms[i],
            np.int32(tallies[i]) - 1,
        )
    return decisions


@kernel
def verify(decisions: Records, words: Words, secret: Words) -> None:
    """Clear the tag of each decision whose id has the wrong check."""
    for i in range(len(words)):
        if _check(secret, words[i, 0], words[i, 1], words[i, 2], decisions[i].tag) != words[i, 3]:
            decisions[i].tag = 0


@kernel
def seal(decisions: Records, secret: Words) -> Bytes:
    """Return the ids, a row of ASCII for each."""
    count = len(decisions)
    columns = np.empty((4, count), uint64)
    serials, moments, cells, checks = columns[0], columns[1], columns[2], columns[3]
    for i in range(count):
        decision = decisions[i]
        serials[i] = decision.serial
        moments[i] = np.int64(decision.time * 1000 + 0.5) << 20 | decision.revision
        cells[i] = decision.bucket << 32 | (decision.arm + 1) << 8 | (decision.tally + 1)
        checks[i] = decision.tag
    for i in range(count):
        checks[i] = _check(secret, serials[i], moments[i], cells[i], checks[i])

    pairs = np.empty((count, ID_LENGTH // 2), np.uint16)
    for row in range(count):
        words = serials[row], moments[row], cells[row], checks[row]
        # Thirty bytes are five times six, and six bytes are four pairs of characters.
        _spell(words[0], pairs, row, 0)
        _spell(words[0] >> uint64(48) | words[1] << uint64(16), pairs, row, 4)
        _spell(words[1] >> uint64(32) | words[2] << uint64(32), pairs, row, 8)
        _spell(words[2] >> uint64(16), pairs, row, 12)
        _spell(words[3], pairs, row, 16)
    return pairs.view(np.uint8)


@inlined
def _spell(word: Any, pairs: Records, row: int, at: int) -> None:
    """Write the word's six lowest bytes in base64."""
    for half in range(2):
        three = np.int64(word >> uint64(24 * half))
        bits = (three & 0xFF) << 16 | three & 0xFF00 | three >> 16 & 0xFF
        pairs[row, at + 2 * half] = _PAIRS[uint64(bits >> 12)]
        pairs[row, at + 2 * half + 1] = _PAIRS[uint64(bits & 0xFFF)]


@vector_kernel
def _rotate(word: Any, bits: int) -> Any:
    return word << uint64(bits) | word >> uint64(64 - bits)


@vector_kernel
def _sip_round(v: Any) -> Any:
    v0, v1, v2, v3 = v
    v0, v2 = v0 + v1, v2 + v3
    v1, v3 = _rotate(v1, 13) ^ v0, _rotate(v3, 16) ^ v2
    v0, v2 = _rotate(v0, 32) + v3, v2 + v1
    return v0, _rotate(v1, 17) ^ v2, _rotate(v2, 32), _rotate(v3, 21) ^ v0


@vector_kernel
def _absorb(v: Any, word: Any) -> Any:
    v0, v1, v2, v3 = _sip_round(_sip_round((v[0], v[1], v[2], v[3] ^ word)))
    return v0 ^ word, v1, v2, v3


@vector_kernel
def _check(secret: Words, serial: Any, moment: Any, cell: Any, tag: Any) -> Any:
    """The low 48 bits of SipHash-2-4 of four words."""
    v = (
        secret[0] ^ uint64(0x736F6D6570736575),
        secret[1] ^ uint64(0x646F72616E646F6D),
        secret[0] ^ uint64(0x6C7967656E657261),
        secret[1] ^ uint64(0x7465646279746573),
    )
    v = _absorb(_absorb(_absorb(_absorb(v, serial), moment), cell), tag)
    v = _absorb(v, uint64(32 << 56))
    v = _sip_round(_sip_round(_sip_round(_sip_round((v[0], v[1], v[2] ^ uint64(255), v[3])))))
    return (v[0] ^ v[1] ^ v[2] ^ v[3]) & uint64(2**48 - 1)


@kernel
def identify(decisions: Records, tables: Tables, as_of: int) -> None:
    """Tag each decision whose arm, segment and revision all date from `as_of` or before.

    A hashed bandit has no segments, and its buckets need no tag.
    """
    arms, segments, revisions = tables
    for i in range(len(decisions)):
        decision = decisions[i]
        revision = _tag_of(revisions, decision.revision, as_of)
        arm = uint64(1) if decision.arm == NONE else _tag_of(arms, decision.arm, as_of)
        segment = _tag_of(segments, decision.bucket, as_of) if len(segments) else uint64(1)
        known = revision != 0 and arm != 0 and segment != 0 and decision.bucket != NONE
        mixed = revision ^ _rotate(arm, 21) ^ _rotate(segment, 42) | uint64(1)
        decision.tag = mixed if known else uint64(0)


@inlined
def _tag_of(table: Records, number: int, as_of: int) -> Any:
    if 0 <= number < len(table) and table[number].born <= as_of:
        return table[number].tag
    return uint64(0)
