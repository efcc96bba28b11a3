"""Keeps the estimator within its bounds, by forgetting the values that have the least traffic."""

import numpy as np

from betabucket_server.model.priors.features.pool import HELD
from betabucket_server.model.priors.features.rows import drop_rows, rows_of
from betabucket_server.model.priors.features.storage import MOST_BLOCKS, MOST_ROWS
from betabucket_server.model.priors.features.tables import JOINT, ROOT, Effects

TERM_ROWS, TERM_BLOCKS = 1 << 15, 1 << 17  # the most that one term keeps
TRIAL_BLOCKS = 1 << 12  # and a combination that is switched off


def trim_terms(effects: Effects) -> None:
    """Bring each term within its own bound."""
    terms = effects.terms
    on_trial = (terms["kind"] >= JOINT) & ~terms["variances"].any(axis=1)
    most_blocks = np.where(on_trial, TRIAL_BLOCKS, TERM_BLOCKS)
    while (crowded := (terms["blocks"] > most_blocks) | (terms["rows"] > TERM_ROWS)).any():
        _evict(effects, int(crowded.argmax()))


def make_room(effects: Effects, rows: int, blocks: int) -> None:
    """Evict from the largest terms, until so many more rows and blocks are within the bound."""
    terms = effects.terms
    for pool, field, most in (
        (effects.row_pool, "rows", MOST_ROWS - rows),
        (effects.block_pool, "blocks", MOST_BLOCKS - blocks),
    ):
        while pool.counts[HELD] > most:
            _evict(effects, int(np.argmax(terms[field] * (terms["kind"] != ROOT))))


def _evict(effects: Effects, term: int) -> None:
    """Forget the quarter of a term's values that have had the least traffic of late."""
    places, visits = rows_of(effects, term), effects.rows["visits"]
    doomed = np.zeros(len(places), np.bool_)
    doomed[np.argsort(-visits[places], kind="stable")[len(places) * 3 // 4 :]] = True
    visits[places] /= 2
    drop_rows(effects, term, places, doomed)
