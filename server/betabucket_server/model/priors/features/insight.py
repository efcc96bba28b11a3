"""What people are told: rates for part of a context, and which features change the best arm.

Nothing here is narrowed, and nothing changes the estimator.
"""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from betabucket_server.model.arrays.compiler import kernel, long_kernel
from betabucket_server.model.arrays.types import Codes, Floats, Int32s, Ints
from betabucket_server.model.priors.features.codes import Layout
from betabucket_server.model.priors.features.contexts import locate, read
from betabucket_server.model.priors.features.estimator import Estimator
from betabucket_server.model.priors.features.pool import NONE, find
from betabucket_server.model.priors.features.predicting import (
    Beliefs,
    cell_posterior,
    stage_rows,
)
from betabucket_server.model.priors.features.rows import find_block
from betabucket_server.model.priors.features.tables import (
    BY_ARM,
    BY_TAG,
    FIRST_TAG,
    LANES,
    PRECISION,
    ROOT_TERM,
    WHOLE,
    involving,
)
from betabucket_server.model.priors.features.traffic import typical_contexts

CELLS = 1 << 18  # contexts × arms, or × features, in one average
FEWEST_CONTEXTS, MOST_CONTEXTS = 64, 1024
ALTERNATIVES = 16  # values over which an ignored feature is averaged
MATTERING_CHANCE = 0.9997  # which is 99% without the odds that shared effects lend
MATTERING_SHARE = 0.002
_SLIGHT = 0.01  # the variance of a term that counts as half of one
_PER_TERM = 2.0  # 1 in theory, but an arm is dropped just when its error is against it
_PER_MISPLACED = 9.0  # By the alarm, a fading sum can have lost two thirds of its residuals.


class Rates(NamedTuple):
    """By arm. The variances are of the log-odds."""

    means: Floats
    own_variances: Floats  # by which arms are compared
    variances: Floats  # with the doubt that moves them all alike
    spreads: Floats  # from one context to another


class Importance(NamedTuple):
    slot: int
    importance: float  # the share of reward that choosing without the feature would lose
    matters: bool


def _context_count(estimator: Estimator, arms: Ints) -> int:
    width = max(len(arms), 8 * len(estimator.effects.features), 1)
    return min(max(CELLS // width, FEWEST_CONTEXTS), MOST_CONTEXTS)


def log_odds_of(contexts: Codes, arms: Ints, beliefs: Beliefs) -> Floats:
    alphas, betas = stage_rows(contexts, arms.astype(np.int32), beliefs._replace(optimism=0.0))
    return np.log(alphas / betas)


@kernel
def keys_of_terms(contexts: Codes, beliefs: Beliefs) -> tuple[Ints, Floats]:
    """Return each term's key and multiplier in each context, as [terms, contexts]."""
    keys = np.empty((len(beliefs.terms), len(contexts)), np.int64)
    multipliers = np.empty((len(beliefs.terms), len(contexts)))
    for i in range(len(contexts)):
        read(beliefs.effects, contexts[i], beliefs.scratch.context)
        for j in range(len(beliefs.terms)):
            keys[j, i], _, multipliers[j, i] = locate(
                beliefs.effects, beliefs.terms[j], beliefs.scratch.context
            )
    return keys, multipliers


@long_kernel
def _variances(beliefs: Beliefs, term: int, keys: Ints, shares: Floats, arms: Int32s) -> Floats:
    """Return the variance of Σ share · effect over some rows of a term, as [2, arms].

    The first is each arm's own, and the second includes what comes of the shared effects.
    """
    effects, variances = beliefs.effects, np.zeros((2, len(arms)))
    about = effects.terms[term]
    for i in range(len(keys)):
        row = find(effects.row_pool, keys[i])
        for j in range(len(arms)):
            cell, tags = arms[j], 0
            while cell != FIRST_TAG + NONE:
                block = NONE if row == NONE else find_block(effects, row, cell)
                own = about.variances[BY_ARM if cell < FIRST_TAG else BY_TAG]
                if block != NONE:
                    precision = effects.cells[block, PRECISION, cell % LANES]
                    own /= 1 + own * precision * about.weight * beliefs.fading
                whole = cell_posterior(effects, term, row, block, cell, beliefs.fading)[1]
                variances[0, j] += shares[i] ** 2 * own
                variances[1, j] += shares[i] ** 2 * whole
                tag = effects.arm_tags[arms[j], tags] if arms[j] < len(effects.arm_tags) else NONE
                cell, tags = FIRST_TAG + tag, tags + 1
    return variances


def _staleness(beliefs: Beliefs, arms: int) -> float:
    """Return the factor by which the filter understates the doubt between arms.

    An arm's evidence takes the other terms as they stood when it was tried. Each has since moved by
    its own error of that time, whose variance is about 1/arms of the arm's. And until a move of the
    base rate is seen, its residuals go to the arms, on top of those of chance.
    """
    effects, root = beliefs.effects, beliefs.effects.terms[ROOT_TERM]
    if root["first_row"] == NONE:
        return 1.0
    sizes = effects.terms["variances"][beliefs.terms[beliefs.terms != ROOT_TERM]].sum(axis=1)
    moving = (sizes / (sizes + _SLIGHT)).sum()
    information = effects.rows["information"][root["first_row"]] * root["weight"]
    misplaced = beliefs.fading * effects.clock["misplaced"][0] / (information + 1)
    return float(1 + _PER_TERM * moving / max(arms, 2) + _PER_MISPLACED * misplaced)


def rates(estimator: Estimator, given: Mapping[int, Codes], arms: Ints, age: float) -> Rates:
    """Return each arm's rate, averaged over the traffic that has the given values.

    `given` has, by slot, one code or the codes of a `Value`.
    """
    layout, contexts = typical_contexts(estimator, given, _context_count(estimator, arms))
    beliefs, variances = estimator.beliefs(layout, age), np.zeros((2, len(arms)))
    for term, keys, multipliers in zip(
        beliefs.terms, *keys_of_terms(contexts, beliefs), strict=True
    ):
        distinct, places = np.unique(keys, return_inverse=True)
        shares = np.bincount(places, multipliers) / len(contexts)
        variances += _variances(beliefs, int(term), distinct, shares, arms.astype(np.int32))
    by_context = expit(log_odds_of(contexts, arms, beliefs))
    means = by_context.mean(axis=0)
    own, whole = variances + variances[0] * (_staleness(beliefs, len(arms)) - 1)
    whole += estimator.effects.clock["level_variance"][0]
    return Rates(means, own, whole, by_context.var(axis=0) / (means * (1 - means)) ** 2)


def importances(
    estimator: Estimator,
    arms: Ints,
    age: float,
    worths: Callable[[Layout, Codes, Ints], Floats] | None = None,
) -> list[Importance]:
    """Compare the best of `arms` in each context with the best when one feature is not known.

    `worths` says what a reward of each arm counts for in some contexts, if not for 1.
    """
    layout, contexts = typical_contexts(estimator, {}, _context_count(estimator, arms))
    if not len(arms):
        return [Importance(slot, 0.0, False) for slot in layout.slots]
    beliefs, terms = estimator.beliefs(layout, age), estimator.effects.terms
    log_odds, every = log_odds_of(contexts, arms, beliefs), np.arange(len(contexts))

    def worth(codes: Codes) -> Floats | float:
        return 1.0 if worths is None else worths(layout, codes, arms)

    true_rates = worth(contexts) * expit(log_odds)
    found: list[Importance] = []
    for feature in np.flatnonzero(estimator.effects.features["slot"] != NONE):
        column, own = len(found), involving(terms, np.array([feature])) | (terms["kind"] == WHOLE)
        # The root keeps the log-odds of a part within the range of a Beta. It cancels below.
        part = beliefs._replace(
            terms=beliefs.terms[own[beliefs.terms] | (beliefs.terms == ROOT_TERM)]
        )
        rest, varied = log_odds - log_odds_of(contexts, arms, part), contexts.copy()
        blind, ordered = np.zeros_like(rest), np.sort(contexts[:, column])
        for step in range(ALTERNATIVES):
            varied[:, column] = np.roll(ordered, step * len(contexts) // ALTERNATIVES)
            blind += worth(varied) * expit(rest + log_odds_of(varied, arms, part))
        earned = true_rates[every, blind.argmax(axis=1)].sum()
        lost = float(1 - earned / true_rates.max(axis=1).sum())
        chances = terms["chances"][own, BY_ARM:] * (terms["variances"][own, BY_ARM:] > 0)
        matters = bool(chances.max() >= MATTERING_CHANCE and lost >= MATTERING_SHARE)
        found.append(Importance(layout.slots[column], lost, matters))
    return found
