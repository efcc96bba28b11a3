"""Decisions as columns, and the ids that stand for them.

An id is URL-safe base64. Its body is 40 characters: three little-endian words, then a check of 48
bits, from SipHash-2-4.

    serial (64) | time in ms (44), revision (20) | bucket (32), arm + 1 (24), tally + 1 (8)

The check is keyed with the bandit's secret, and covers a fourth word that is not in the id: the
tags of its arm, segment and revision. When one of their numbers changes hands, the check fails.

An id of version 1 is the body alone. Every other is longer, and its first character is its version.
Version 2 is "2", the body, and five characters for each 30-bit code of the decision's context. An
id may end up in a URL, so the codes are masked by a keyed hash of the serial. Version 3, for
lists, is the same with "3", and after any codes of the context has those of `placements.py`.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple, cast

import numpy as np
from numpy import uint64

from betabucket_server.model.arrays.compiler import inlined, kernel, vector_kernel
from betabucket_server.model.arrays.types import (
    Array,
    Bytes,
    Codes,
    Flags,
    Int32s,
    Ints,
    Records,
    Words,
)
from betabucket_server.model.format import placements
from betabucket_server.model.format.placements import PLACEMENT_CODES
from betabucket_server.model.format.siphash import absorb, digest, keyed, rotate

BODY_LENGTH = 40
CODE_LENGTH = 5
GROUPS = 32  # of units, in the tallies
NONE = -1
# A serial's top two bits are its kind. An ordinary one begins with 0.
KIND_SHIFT = uint64(62)
AHEAD = uint64(0b10)  # fetched ahead
ASSIGNED = uint64(0b11)  # for an arm that the caller chose
WITH_CONTEXT, WITH_PLACEMENT = 2, 3  # versions
CODE_COUNT, VERSION = range(2)  # the columns of an id's form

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


_ALPHABET = np.frombuffer(
    b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_", np.uint8
).copy()
_DIGITS = np.full(256, 255, np.uint8)
_DIGITS[_ALPHABET] = np.arange(64)
_PAIRS = np.add.outer(_ALPHABET, _ALPHABET.astype(np.uint16) << 8).ravel()
_ZERO = ord("0")


def by_decision(by_row: Array, lengths: Ints | Int32s | None) -> Array:
    """Repeat a call's rows in the order of its ids: each list's decisions, then all the pages."""
    if lengths is None:
        return by_row
    return cast(Array, np.concatenate([np.repeat(by_row, lengths, axis=0), by_row]))


def fetched_ahead(decisions: Records) -> Flags:
    """Which decisions are the bandit's own, and were made before any request for them."""
    return cast(Flags, (decisions["serial"] >> KIND_SHIFT == AHEAD) & (decisions["tag"] != 0))


def id_length(codes: int) -> int:
    """Of any version but the first."""
    return 1 + BODY_LENGTH + CODE_LENGTH * codes


def id_rows(texts: Sequence[str], longest: int = BODY_LENGTH) -> Bytes:
    """Lay ids out as rows of ASCII, padded with zeros. What cannot be an id becomes a blank row."""
    lengths = set(map(len, texts))
    width = max((length for length in lengths if length <= longest), default=0)
    if lengths != {width := max(width, BODY_LENGTH)}:
        texts = [(text if len(text) <= width else "").ljust(width, "\0") for text in texts]
    joined = bytearray("".join(texts), "ascii", "replace")
    return np.frombuffer(joined, np.uint8).reshape(-1, width)


def widened(rows: Bytes, width: int) -> Bytes:
    """Pad rows of ids with zeros, to at least this width."""
    return rows if rows.shape[1] >= width else np.pad(rows, ((0, 0), (0, width - rows.shape[1])))


@kernel
def unpack(ids: Bytes) -> tuple[Words, Codes, Ints]:
    """Return each id's three words and its check; its codes; and its form.

    A row that is no id of a known version gets a check that cannot be right.
    """
    words, forms = np.empty((len(ids), 4), uint64), np.zeros((len(ids), 2), np.int64)
    codes = np.zeros((len(ids), max(ids.shape[1] - 1 - BODY_LENGTH, 0) // CODE_LENGTH), np.uint32)
    raw = words.view(np.uint8)
    for row in range(len(ids)):
        length, start, seen = ids.shape[1], 0, 0  # `seen` passes 63 at anything that is no digit
        while length > BODY_LENGTH and ids[row, length - 1] == 0:
            length -= 1
        count, version = 0, 1
        if length > BODY_LENGTH:
            count, spare = divmod(length - 1 - BODY_LENGTH, CODE_LENGTH)
            start, version = 1, int(ids[row, 0]) - _ZERO
            placed = version == WITH_PLACEMENT and count >= PLACEMENT_CODES
            if spare or not (placed or (version == WITH_CONTEXT and count)):
                seen, version = 255, 1
        forms[row, CODE_COUNT], forms[row, VERSION] = count, version
        for group in range(10):
            bits = 0
            for i in range(4):
                digit = _DIGITS[ids[row, uint64(start + 4 * group + i)]]
                bits = bits << 6 | digit
                seen |= digit
            for i in range(3):
                raw[row, 3 * group + i] = bits >> (16 - 8 * i)
        for column in range(count):
            for i in range(CODE_LENGTH):
                digit = _DIGITS[ids[row, 1 + BODY_LENGTH + CODE_LENGTH * column + i]]
                codes[row, column] |= (digit & 63) << 6 * i
                seen |= digit
        raw[row, 30] = raw[row, 31] = seen >> 6
    return words, codes, forms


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
def verify(decisions: Records, words: Words, codes: Codes, forms: Ints, secret: Words) -> None:
    """Unmask the codes, read the placements, and untag each decision whose check is wrong."""
    tags = _tags(decisions)
    if codes.shape[1]:
        _mask(decisions, codes, forms, secret)
        _bind(tags, codes, forms, secret)
    for i in range(len(words)):
        tags[i] = _check(secret, words[i, 0], words[i, 1], words[i, 2], tags[i])
    for i in range(len(words)):
        if forms[i, VERSION] == WITH_PLACEMENT:
            placements.read(decisions[i], codes[i, forms[i, CODE_COUNT] - PLACEMENT_CODES :])
        if tags[i] != words[i, 3]:
            decisions[i].tag = 0


def seal(
    decisions: Records, secret: Words, contexts: Codes | None = None, placed: Codes | None = None
) -> Bytes:
    """Return a row of ASCII for each decision, in the first version that holds all that it has."""
    if placed is not None:
        codes = placed if contexts is None else np.hstack([contexts, placed])
        return _seal_with_codes(decisions, codes, WITH_PLACEMENT, secret)
    if contexts is not None:
        return _seal_with_codes(decisions, contexts, WITH_CONTEXT, secret)
    return _seal_plain(decisions, secret)


@kernel
def _seal_plain(decisions: Records, secret: Words) -> Bytes:
    return _bodies(decisions, _tags(decisions), secret)


@kernel
def _tags(decisions: Records) -> Words:
    tags = np.empty(len(decisions), uint64)
    for i in range(len(decisions)):
        tags[i] = decisions[i].tag
    return tags


@kernel
def _bodies(decisions: Records, tags: Words, secret: Words) -> Bytes:
    count = len(decisions)
    columns = np.empty((4, count), uint64)
    serials, moments, cells, checks = columns[0], columns[1], columns[2], columns[3]
    for i in range(count):
        decision = decisions[i]
        serials[i] = decision.serial
        moments[i] = np.int64(decision.time * 1000 + 0.5) << 20 | decision.revision
        cells[i] = decision.bucket << 32 | (decision.arm + 1) << 8 | (decision.tally + 1)
    for i in range(count):
        checks[i] = _check(secret, serials[i], moments[i], cells[i], tags[i])

    pairs = np.empty((count, BODY_LENGTH // 2), np.uint16)
    for row in range(count):
        words = serials[row], moments[row], cells[row], checks[row]
        # Thirty bytes are five times six, and six bytes are four pairs of characters.
        _spell(words[0], pairs, row, 0)
        _spell(words[0] >> uint64(48) | words[1] << uint64(16), pairs, row, 4)
        _spell(words[1] >> uint64(32) | words[2] << uint64(32), pairs, row, 8)
        _spell(words[2] >> uint64(16), pairs, row, 12)
        _spell(words[3], pairs, row, 16)
    return pairs.view(np.uint8)


@kernel
def _seal_with_codes(decisions: Records, codes: Codes, version: int, secret: Words) -> Bytes:
    """Return ids of a later version, which carry a row of `codes` each."""
    tags, codes, forms = _tags(decisions), codes.copy(), np.empty((len(codes), 2), np.int64)
    for row in range(len(forms)):
        forms[row, CODE_COUNT], forms[row, VERSION] = codes.shape[1], version
    _bind(tags, codes, forms, secret)
    _mask(decisions, codes, forms, secret)
    bodies = _bodies(decisions, tags, secret)
    ids = np.empty((len(tags), 1 + BODY_LENGTH + CODE_LENGTH * codes.shape[1]), np.uint8)
    for row in range(len(tags)):
        ids[row, 0] = _ZERO + version
        for i in range(BODY_LENGTH):
            ids[row, 1 + i] = bodies[row, i]
        for column in range(codes.shape[1]):
            start, code = 1 + BODY_LENGTH + CODE_LENGTH * column, codes[row, column]
            for i in range(CODE_LENGTH):
                ids[row, uint64(start + i)] = _ALPHABET[code >> 6 * i & 63]
    return ids


@inlined
def _spell(word: Any, pairs: Records, row: int, at: int) -> None:
    """Write the word's six lowest bytes in base64."""
    for half in range(2):
        three = np.int64(word >> uint64(24 * half))
        bits = (three & 0xFF) << 16 | three & 0xFF00 | three >> 16 & 0xFF
        pairs[row, at + 2 * half] = _PAIRS[uint64(bits >> 12)]
        pairs[row, at + 2 * half + 1] = _PAIRS[uint64(bits & 0xFFF)]


@vector_kernel
def _check(secret: Words, serial: Any, moment: Any, cell: Any, tag: Any) -> Any:
    """The low 48 bits of SipHash-2-4 of four words."""
    state = absorb(absorb(absorb(absorb(keyed(secret), serial), moment), cell), tag)
    return digest(state, 4) & uint64(2**48 - 1)


# Here and in `_bind`, a loop that hashes does nothing else, so that it is vectorised.
@kernel
def _mask(decisions: Records, codes: Codes, forms: Ints, secret: Words) -> None:
    """Mask the codes, or unmask them: each pair with 60 bits of the hash of (serial, column)."""
    masks = np.empty(len(codes), uint64)
    for column in range(0, codes.shape[1], 2):
        for row in range(len(codes)):
            masks[row] = decisions[row].serial
        for row in range(len(codes)):
            masks[row] = digest(absorb(absorb(keyed(secret), masks[row]), uint64(column)), 2)
        for row in range(len(codes)):
            for half in range(2):
                if column + half < forms[row, CODE_COUNT]:
                    codes[row, column + half] ^= masks[row] >> uint64(32 * half) & uint64(2**30 - 1)


@kernel
def _bind(tags: Words, codes: Codes, forms: Ints, secret: Words) -> None:
    """For each pair of an id's codes, put in its tag's place a hash of (tag, form, pair)."""
    pairs, hashes = np.empty(len(codes), uint64), np.empty(len(codes), uint64)
    for column in range(0, codes.shape[1], 2):
        for row in range(len(codes)):
            second = codes[row, column + 1] if column + 1 < codes.shape[1] else 0
            pairs[row] = codes[row, column] | second << 32
            hashes[row] = forms[row, VERSION] << 32 | forms[row, CODE_COUNT]
        for row in range(len(codes)):
            state = absorb(absorb(absorb(keyed(secret), tags[row]), hashes[row]), pairs[row])
            hashes[row] = digest(state, 3)
        for row in range(len(codes)):
            if column < forms[row, CODE_COUNT]:
                tags[row] = hashes[row]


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
