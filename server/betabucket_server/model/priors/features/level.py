"""Follows a base rate that moves, so that its moves are not put down to whichever arm is in play.

The level is one more effect, on every arm in every context. It has no variance, and so stays put,
until residuals run one way for too long, or a new arm has to be compared with the old ones.
Time here is measured in information: a trial at the rate p brings p(1 − p).
"""

from betabucket_server.model.arrays.compiler import inlined
from betabucket_server.model.priors.features.pool import NONE
from betabucket_server.model.priors.features.tables import LANES, PRECISION, PULL, Effects, Record

MEMORIES = (8.0, 48.0, 288.0)  # of the fading sums of residuals
ALARM = 16.0  # squared standard errors
DRIFT_SHARE, DRIFT_MEMORY = 0.1, 1000.0  # after an alarm, more moves are expected for a while
NEWCOMER_VARIANCE = 0.3
ESTABLISHED_TRIALS = 2000  # an arm that is first tried after so many is a newcomer
LEAST_MOVE = 0.1


@inlined
def note_raises(clock: Record, trials: float, successes: float) -> None:
    """Trials that come in one batch and their rewards in another swing the residuals by so much."""
    clock.raising = clock.raising + successes if trials == 0 else 0.0
    clock.swing = max(clock.swing, clock.raising)
    if trials == 0:
        clock.raised_at = clock.steps


@inlined
def follow(clock: Record, slope: float, curvature: float) -> None:
    """Let the level take its share of an outcome, and loosen it if it seems to have moved."""
    clock.level += clock.level_variance * slope
    clock.level_variance -= clock.level_variance**2 * curvature
    information = max(curvature, 0.0)
    for scale in range(len(MEMORIES)):
        fading = 1 / (1 + information / MEMORIES[scale])
        surprise = clock.surprise[scale] * fading + slope
        expected = clock.expected_surprise[scale] * fading**2 + information
        excess = abs(surprise) - 2 * clock.swing
        if excess > 0 and excess**2 > ALARM * (expected + 2 + excess / 3):  # Bernstein's bound
            move = min((surprise / (2 * expected + 4)) ** 2, 1.0)
            clock.level_variance = max(clock.level_variance, move)
            clock.drift = max(clock.drift, DRIFT_SHARE * move / MEMORIES[scale])
            surprise = expected = 0.0
        clock.surprise[scale], clock.expected_surprise[scale] = surprise, expected
    clock.level_variance = min(clock.level_variance + clock.drift * information, 1.0)
    clock.drift /= 1 + information / DRIFT_MEMORY
    clock.swing /= 1 + information / (20 * clock.swing + 20)


@inlined
def reopen_arms(effects: Effects, root: int) -> bool:
    """If the level has moved by Δ, add Δ² to the doubt about each arm. Returns whether it had.

    Arms that were measured before the move can be compared with the rest only through it.
    """
    clock, term, cells = effects.clock[0], effects.terms[root], effects.cells
    squared = (clock.level - clock.anchor) ** 2
    if squared < LEAST_MOVE**2 + clock.level_variance or term.first_row == NONE:
        return False
    block = effects.rows[term.first_row].first_block
    while block != NONE:
        for lane in range(LANES):
            kept = 1 / (1 + squared * term.weight * cells[block, PRECISION, lane])
            cells[block, PRECISION, lane] *= kept
            cells[block, PULL, lane] *= kept
        block = effects.next_blocks[block]
    clock.anchor = clock.level
    return True
