"""The view `chances`: how a bandit would choose in each of a log's situations.

It is Thompson sampling from the posteriors as they stand. `select` would leave a trace.
"""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np
from duckdb import DuckDBPyConnection
from scipy.special import expit

from betabucket import ArmState, Bandit
from betabucket._operations.reading import posteriors_in_parts
from betabucket._surface import blocking
from betabucket_cli.evaluation.log import CHOOSERS, Situation, append, number_names
from betabucket_server.model.arrays.types import Floats, Ints

# Chances are shares of draws. With more draws than rows, their error is slight beside that of the
# rewards.
_DRAWS_A_ROW, _LEAST_DRAWS, _MOST_DRAWS = 8, 64, 4000
_MOST_NUMBERS_DRAWN = 2_000_000  # at once
_CELLS_A_BATCH, _MOST_SITUATIONS_A_BATCH = 100_000, 2000


class _Beliefs(NamedTuple):
    """Of the arms that are eligible in one situation."""

    arms: Ints  # their places among the active
    alphas: Floats
    betas: Floats
    worths: Floats  # the mean value of a reward, or 1


class _Choice(NamedTuple):
    """How a bandit chooses in one situation."""

    key: int
    arms: Ints
    chances: Floats
    believed: float
    """The posterior mean of what it chooses, times the rows."""
    drawn: float
    """The mean of the highest draw, likewise."""


def tabulate_chances(
    database: DuckDBPyConnection,
    bandit: Bandit,
    situations: Iterable[Situation],
    on_progress: Callable[[float], None],
) -> float:
    """Make the view, and return 1 − E[mean of the winner] / E[highest draw]."""
    rows = dict(
        database.execute(
            f"SELECT situation, count(*) FROM logged WHERE source IN {tuple(CHOOSERS)} GROUP BY ALL"
        ).fetchall()
    )
    arms = bandit.arms()
    names = [arm.name for arm in arms if arm.state == ArmState.ACTIVE]
    number_names(database, "active", names)
    database.execute("CREATE TABLE drawn (situation BIGINT, code BIGINT, chance DOUBLE)")
    active, waiting = {name: code for code, name in enumerate(names)}, iter(situations)
    size = min(_CELLS_A_BATCH // (len(arms) + 1) + 1, _MOST_SITUATIONS_A_BATCH)
    believed, drawn, done = 0.0, 0.0, 0
    while batch := list(islice(waiting, size)):
        choices = [
            _choice(key, beliefs, rows[key])
            for key, beliefs in _beliefs(bandit, batch, active, len(arms))
            if len(beliefs.arms)
        ]
        if choices:
            append(database, "drawn", _columns(choices))
        believed += sum(each.believed for each in choices)
        drawn += sum(each.drawn for each in choices)
        on_progress((done := done + len(batch)) / len(rows))
    database.execute(
        "CREATE VIEW chances AS SELECT situation, name AS arm, chance"
        " FROM drawn JOIN active USING (code)"
    )
    return max(0.0, 1 - believed / drawn) if drawn else 0.0


def _beliefs(
    bandit: Bandit, situations: list[Situation], active: dict[str, int], arm_count: int
) -> Iterator[tuple[int, _Beliefs]]:
    contexts, waiting = [each.context for each in situations], iter(situations)
    for count, cells in blocking(posteriors_in_parts)(bandit, contexts, arm_count):
        arms = cells.arms[: len(cells) // count]
        codes = np.array([active.get(arm, -1) for arm in arms], np.int64)
        columns = np.stack([cells.alphas, cells.betas, np.nan_to_num(cells.mean_values, nan=1.0)])
        columns = columns.reshape(3, count, len(arms))
        for row, (key, _, candidates, excluded) in enumerate(islice(waiting, count)):
            eligible = codes >= 0
            if candidates is not None or excluded:
                allowed = set(arms if candidates is None else candidates).difference(excluded or ())
                eligible &= np.fromiter(map(allowed.__contains__, arms), np.bool_, len(arms))
            yield key, _Beliefs(codes[eligible], *columns[:, row, eligible])


def _choice(key: int, beliefs: _Beliefs, rows: int) -> _Choice:
    arms, alphas, betas, worths = beliefs
    count = min(_DRAWS_A_ROW * rows, _MOST_DRAWS, _MOST_NUMBERS_DRAWN // len(arms))
    random = np.random.default_rng(key)  # so that the order of the rows changes nothing
    log_odds = _log_odds_drawn(random, alphas, betas, max(count, _LEAST_DRAWS))
    draws = expit(log_odds) * worths
    highest = draws.max(axis=1, keepdims=True)
    winners = np.where(draws == highest, log_odds, -np.inf).argmax(axis=1)
    chances = np.bincount(winners, minlength=len(arms)) / len(draws)
    return _Choice(
        key,
        arms[chances > 0],
        chances[chances > 0],
        believed=rows * float(chances @ (worths * alphas / (alphas + betas))),
        drawn=rows * float(highest.mean()),
    )


def _log_odds_drawn(
    random: np.random.Generator, alphas: Floats, betas: Floats, count: int
) -> Floats:
    """Beta draws as [count, arms]. With shapes far under 1, many rates would tie at 0 or 1.

    The odds are G(α) / G(β), and ln G(a) = ln G(a + 1) − E / a for a standard exponential E.
    """
    shapes, size = np.array([alphas, betas])[:, None], (2, count, len(alphas))
    logs = np.log(random.standard_gamma(shapes + 1, size))
    logs -= random.standard_exponential(size) / shapes
    return np.asarray(logs[0] - logs[1])


def _columns(choices: list[_Choice]) -> dict[str, Ints | Floats]:
    keys, lengths = [each.key for each in choices], [len(each.arms) for each in choices]
    return {
        "situation": np.repeat(keys, lengths),
        "code": np.concatenate([each.arms for each in choices]),
        "chance": np.concatenate([each.chances for each in choices]),
    }
