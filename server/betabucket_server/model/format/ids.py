"""The ids that stand for decisions.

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
from typing import Any

import numpy as np
from numpy import uint64

from betabucket_server.model.arrays.compiler import inlined, kernel
from betabucket_server.model.arrays.types import Bytes, Codes, Ints, Records, Words
from betabucket_server.model.format import placements
from betabucket_server.model.format.decisions import DECISION
from betabucket_server.model.format.id_checks import (
    CODE_COUNT,
    VERSION,
    bind_codes,
    check_of,
    mask_codes,
)
from betabucket_server.model.format.placements import PLACEMENT_CODES

BODY_LENGTH = 40
CODE_LENGTH = 5
WITH_CONTEXT, WITH_PLACEMENT = 2, 3  # versions


_ALPHABET = np.frombuffer(
    b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_", np.uint8
).copy()
_DIGITS = np.full(256, 255, np.uint8)
_DIGITS[_ALPHABET] = np.arange(64)
_PAIRS = np.add.outer(_ALPHABET, _ALPHABET.astype(np.uint16) << 8).ravel()
_ZERO = ord("0")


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
def verify(decisions: Records, words: Words, codes: Codes, forms: Ints, secret: Words) -> None:
    """Unmask the codes, read the placements, and untag each decision whose check is wrong."""
    tags = _tags(decisions)
    if codes.shape[1]:
        mask_codes(decisions, codes, forms, secret)
        bind_codes(tags, codes, forms, secret)
    for i in range(len(words)):
        tags[i] = check_of(secret, words[i, 0], words[i, 1], words[i, 2], tags[i])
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
        checks[i] = check_of(secret, serials[i], moments[i], cells[i], tags[i])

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
    bind_codes(tags, codes, forms, secret)
    mask_codes(decisions, codes, forms, secret)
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
