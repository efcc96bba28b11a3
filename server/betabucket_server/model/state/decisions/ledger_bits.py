"""A decision's three bits in the ledger, and what each change of them adds to the counts.

    SHOWN  REPORTED  FULL
      0       0       0    nothing is known, or it was withdrawn
      1       0       0    it was counted when it was issued
      1       1      0, 1  it has a reward; FULL if that is 1
      0       1      0, 1  it was fetched ahead, and its reward waits
      0       0       1    it was retracted

Where silence is failure, a reward for a decision that was fetched ahead is not credited until the
decision is SHOWN. Otherwise a caller that died before saying what it had served would leave its
successes counted, and not its failures.
"""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from betabucket_server.model.arrays.compiler import inlined, kernel
from betabucket_server.model.arrays.types import Bytes, Flags, Floats, Ints, Records
from betabucket_server.model.format.decisions import AHEAD, KIND_SHIFT
from betabucket_server.model.format.records import BLOCK_BITS

SHOWN, REPORTED, FULL = range(3)


class Status(IntEnum):
    APPLIED = 1
    DUPLICATE = 2
    LATE = 3
    UNKNOWN = 4


class Gains(NamedTuple):
    """What an event adds to each decision's counts. A withdrawal adds a negative amount."""

    exposures: Floats
    trials: Floats
    successes: Floats
    fractions: Floats  # to r·(1 − r), which tells how much rewards vary


@kernel
def screen(decisions: Records, rewards: Floats, now: float) -> tuple[Bytes, bool]:
    """Settle, and untag, the decisions that need no block. Says if a fraction is among the rest."""
    statuses = np.zeros(len(decisions), np.uint8)
    fractional = False
    for i in range(len(decisions)):
        if decisions[i].tag == 0:
            statuses[i] = Status.UNKNOWN.value
        elif now > decisions[i].deadline:
            statuses[i], decisions[i].tag = Status.LATE.value, 0
        else:
            fractional |= 0 < rewards[i] < 1
    return statuses, fractional


@inlined
def _open(block: Records, decision: Records, sequence: int) -> tuple[int, int]:
    """Ready a block for a change, and return the byte and the bit that the decision has there."""
    block["deadline"] = max(block["deadline"], decision["deadline"])
    block["changed"] = sequence
    offset = np.int64(decision["serial"] & np.uint64(2**BLOCK_BITS - 1))
    return int(offset >> 3), int(1 << (offset & 7))


@kernel
def mark_shown(
    blocks: Records, rows: Ints, decisions: Records, revisions: Records, sequence: int, shown: bool
) -> Gains:
    exposures, trials, successes, fractions = np.zeros((4, len(decisions)))
    for i in range(len(decisions)):
        if rows[i] < 0:
            continue
        byte, bit = _open(blocks[rows[i]], decisions[i], sequence)
        bits = blocks[rows[i]].bits
        settled = (bits[byte, REPORTED] | bits[byte, FULL]) & bit
        if not settled and bool(bits[byte, SHOWN] & bit) != shown:
            bits[byte, SHOWN] ^= bit
            exposures[i] = 1 if shown else -1
            trials[i] = exposures[i] * revisions[decisions[i].revision].silence_fails
    return Gains(exposures, trials, successes, fractions)


@kernel
def report(
    blocks: Records,
    rows: Ints,
    fractions: Floats,
    places: Ints,
    decisions: Records,
    rewards: Floats,
    occurred_at: Floats,
    statuses: Bytes,
    revisions: Records,
    sequence: int,
    now: float,
) -> Gains:
    """Fill in `statuses`. Decision i is in `blocks[rows[i]]`, and `fractions[places[i]]` if any."""
    exposures, trials, successes, spreads = np.zeros((4, len(decisions)))
    for i in range(len(decisions)):
        if rows[i] < 0:
            continue
        decision, revision = decisions[i], revisions[decisions[i].revision]
        byte, bit = _open(blocks[rows[i]], decision, sequence)
        bits = blocks[rows[i]].bits
        shown, reported = bits[byte, SHOWN] & bit != 0, bits[byte, REPORTED] & bit != 0
        fraction = fractions[places[i]] if len(places) and places[i] >= 0 else 0.0
        highest = 1.0 if bits[byte, FULL] & bit else fraction
        occurred = min(occurred_at[i], now) if len(occurred_at) and occurred_at[i] else now

        if bits[byte, FULL] & bit and not reported:
            statuses[i] = Status.UNKNOWN.value
        elif reported and rewards[i] <= highest:
            statuses[i] = Status.DUPLICATE.value
        elif revision.window and occurred > decision.time + revision.window:
            statuses[i] = Status.LATE.value
        else:
            statuses[i] = Status.APPLIED.value
            if shown or not (revision.silence_fails and decision.serial >> KIND_SHIFT == AHEAD):
                exposures[i] = not shown
                trials[i] = not (reported or (shown and revision.silence_fails))
                successes[i] = rewards[i] - highest
                spreads[i] = rewards[i] * (1 - rewards[i]) - highest * (1 - highest)
                bits[byte, SHOWN] |= bit
            bits[byte, REPORTED] |= bit
            if rewards[i] == 1:
                bits[byte, FULL] |= bit
            elif rewards[i] > 0:
                fractions[places[i]] = rewards[i]
    return Gains(exposures, trials, successes, spreads)


@kernel
def serve_or_retract(
    blocks: Records,
    rows: Ints,
    fractions: Floats,
    decisions: Records,
    revisions: Records,
    sequence: int,
    retract: bool,
) -> tuple[Gains, Flags]:
    """Credit all that each decision has, or take it back. Also says which were retracted before.

    Decision i is in `blocks[rows[i]]`, and has the reward `fractions[i]` unless it is FULL.
    """
    exposures, trials, successes, spreads = np.zeros((4, len(decisions)))
    were_retracted, sign = np.zeros(len(decisions), np.bool_), -1 if retract else 1
    for i in range(len(decisions)):
        if rows[i] < 0:
            continue
        byte, bit = _open(blocks[rows[i]], decisions[i], sequence)
        bits = blocks[rows[i]].bits
        reported, full = bits[byte, REPORTED] & bit != 0, bits[byte, FULL] & bit != 0
        were_retracted[i] = full and not reported
        if (bits[byte, SHOWN] & bit != 0) == retract and not were_retracted[i]:
            bits[byte, SHOWN] ^= bit
            reward, exposures[i] = 1.0 if full else fractions[i], sign
            trials[i] = sign if reported or revisions[decisions[i].revision].silence_fails else 0
            successes[i], spreads[i] = sign * reward, sign * reward * (1 - reward)
        if retract:
            bits[byte, REPORTED] &= ~bit
            bits[byte, FULL] |= bit
    return Gains(exposures, trials, successes, spreads), were_retracted
