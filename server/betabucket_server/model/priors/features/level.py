"""Follows a base rate that moves, so that its moves are not put down to whichever arm is in play.

The level is one more effect, on every arm in every context. It has next to no variance, and so
stays put, until residuals run one way for too long, or a new arm has to be compared with the old.

An arm shows a move only as far as it was measured before it. So the move since the last refit, the
*shift*, is solved for together with the arms' own effects: an arm follows it by the share ρ of
its precision that is older, and a refit then folds it into their evidence.

Time here is measured in information: a trial at the rate p brings p(1 − p).
"""

from betabucket_server.model.arrays.compiler import inlined
from betabucket_server.model.priors.features.pool import NONE
from betabucket_server.model.priors.features.rows import first_cell
from betabucket_server.model.priors.features.tables import (
    BY_ARM,
    FIRST_TAG,
    LANES,
    PRECISION,
    PULL,
    ROOT_TERM,
    Effects,
    Record,
)

MEMORIES = (8.0, 48.0, 288.0)  # of the fading sums of residuals
ALARM = 16.0  # squared standard errors
DRIFT_SHARE, DRIFT_MEMORY = 0.1, 1000.0  # after an alarm, more moves are expected for a while
# A newcomer loosens the level by so much for each trial since the last one, and at most by so much.
UNSEEN_DRIFT, MOST_UNSEEN = 3e-5, 1.0


@inlined
def note_raises(clock: Record, trials: float, successes: float) -> None:
    """Trials that come in one batch and their rewards in another swing the residuals by so much.

    Zeros are kept from the estimator for a while in case of that, but rewards can take longer.
    """
    clock.raising = clock.raising + successes if trials == 0 else 0.0
    clock.swing = max(clock.swing, abs(clock.raising))
    if trials == 0:
        clock.raised_at = clock.steps


@inlined
def greet_newcomer(clock: Record, trials: float) -> None:
    """The base rate may have moved as it came, and it would get the credit."""
    unseen = min(UNSEEN_DRIFT * max(trials - clock.greeted_at, 0.0), MOST_UNSEEN)
    clock.level_variance, clock.greeted_at = clock.level_variance + unseen, trials


@inlined
def older_share(effects: Effects, root_block: int, arm: int) -> float:
    """Return ρ: the share of an arm's precision, its prior's included, from before the shift."""
    if root_block == NONE or arm >= len(effects.arms):
        return 1.0
    root = effects.terms[ROOT_TERM]
    scale = root.variances[BY_ARM] * root.weight
    whole = 1 + scale * effects.cells[root_block, PRECISION, arm % LANES]
    return float(min(1 - scale * effects.arms[arm].recent / whole, 1.0))


@inlined
def follow(clock: Record, share: float, slope: float, curvature: float) -> None:
    """Let the level learn from an arm whose ρ is `share`, and loosen it if it seems to move."""
    clock.shift += share * clock.level_variance * slope
    clock.level_variance -= (share * clock.level_variance) ** 2 * curvature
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
            clock.misplaced += surprise**2
            surprise = expected = 0.0
        clock.surprise[scale], clock.expected_surprise[scale] = surprise, expected
    clock.level_variance = min(clock.level_variance + clock.drift * information, 1.0)
    clock.drift /= 1 + information / DRIFT_MEMORY
    clock.swing /= 1 + information / (20 * clock.swing + 20)


@inlined
def _usual_share(effects: Effects, block: int) -> float:
    """Return the mean ρ of the traffic since the last refit. `block` is the root's first."""
    older = total = 1e-300
    while block != NONE:
        first = first_cell(effects, block)
        for arm in range(first, min(first + LANES, len(effects.arms), FIRST_TAG)):
            recent = max(effects.arms[arm].recent, 0.0)
            older, total = older + recent * older_share(effects, block, arm), total + recent
        block = effects.next_blocks[block]
    return older / total


@inlined
def fold_shift(effects: Effects) -> None:
    """Take the shift out of the arms' recent evidence, and into the level.

    The doubt about it passes to each arm as far as the arm's ρ differs from that of the traffic.
    So when a newcomer has had all the traffic, it is the old arms that are in doubt.
    """
    clock, root, cells = effects.clock[0], effects.terms[ROOT_TERM], effects.cells
    if root.first_row == NONE:
        return
    block = effects.rows[root.first_row].first_block
    usual = _usual_share(effects, block)
    while block != NONE:
        first = first_cell(effects, block)
        for arm in range(first, min(first + LANES, len(effects.arms), FIRST_TAG)):
            lane, about = arm % LANES, effects.arms[arm]
            doubt = (older_share(effects, block, arm) - usual) ** 2 * clock.level_variance
            kept = 1 / (1 + doubt * root.weight * cells[block, PRECISION, lane])
            cells[block, PRECISION, lane] *= kept
            cells[block, PULL, lane] = (
                cells[block, PULL, lane] - about.recent * clock.shift
            ) * kept
            about.recent = 0.0
        block = effects.next_blocks[block]
    clock.level, clock.shift = clock.level + clock.shift, 0.0
    clock.level_variance *= usual**2
