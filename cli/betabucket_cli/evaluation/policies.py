"""The view `weighted`: each row with the policy's chance of its arm, over the logger's."""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np
from duckdb import DuckDBPyConnection

from betabucket import ArmState, Bandit
from betabucket_cli.evaluation.log import CHOOSERS, Log, Policy, Situation, append, number_names
from betabucket_server.model.arrays.types import Floats, Ints

# A bandit's chances are shares of draws. With more draws than rows, their error is slight beside
# that of the rewards.
_DRAWS_A_ROW, _LEAST_DRAWS, _MOST_DRAWS = 8, 64, 4000
_MOST_NUMBERS_DRAWN = 2_000_000  # at once
_SITUATIONS_A_BATCH = 200

# The policy's chance of the arm shown, and what that needs joined.
_CHANCES = {
    "uniform": (
        "1 / coalesce(eligible, shown)",
        "JOIN (SELECT source, count(DISTINCT arm) AS shown FROM logged GROUP BY 1) USING (source)",
    ),
    "arm": ("(arm = getvariable('name'))::INT", ""),
    "column": ("(arm = stated)::INT", ""),
    "chance": ("stated", ""),
    "bandit": ("coalesce(chance, 0)", "LEFT JOIN chances USING (situation, arm)"),
}
# A probability is kept above 1e-30, so that the cube of a weight is finite.
_WEIGHTED = """CREATE VIEW weighted AS
SELECT logged.*, {cell} AS cell,
    CASE WHEN source IN {choosers} THEN {chance} / greatest(probability, 1e-30) ELSE 0 END AS weight
FROM logged {join}"""


class _Choice(NamedTuple):
    """How a bandit chooses in one situation."""

    key: int
    arms: Ints
    chances: Floats
    believed: float
    """The posterior mean of what it chooses, times the rows."""
    drawn: float
    """The mean of the highest draw, likewise."""


def weigh(
    database: DuckDBPyConnection, log: Log, policy: Policy, on_progress: Callable[[float], None]
) -> float:
    """Make the view. Return the share of a bandit's estimate that is luck, if it learned from it.

    A success raises its own arm's chance. For a Beta, π(α + 1) = E[θ; θ wins] / E[θ], so without
    that rise the estimate would be smaller by the factor E[mean of the winner] / E[highest draw].
    """
    luck = 0.0
    if policy.bandit:
        luck = _tabulate_chances(database, policy.bandit, log.situations(), on_progress)
    chance, join = _CHANCES[policy.kind]
    cell = "hash(context, stated)" if policy.kind == "column" else "context"
    database.execute(
        _WEIGHTED.format(cell=cell, choosers=tuple(CHOOSERS), chance=chance, join=join)
    )
    return luck


def _tabulate_chances(
    database: DuckDBPyConnection,
    bandit: Bandit,
    situations: Iterable[Situation],
    on_progress: Callable[[float], None],
) -> float:
    rows = dict(
        database.execute(
            f"SELECT situation, count(*) FROM logged WHERE source IN {tuple(CHOOSERS)} GROUP BY ALL"
        ).fetchall()
    )
    active = [arm.name for arm in bandit.arms() if arm.state == ArmState.ACTIVE]
    number_names(database, "active", active)
    database.execute("CREATE TABLE drawn (situation BIGINT, code BIGINT, chance DOUBLE)")
    choices = _choices(bandit, situations, rows, {arm: code for code, arm in enumerate(active)})
    believed, drawn, done = 0.0, 0.0, 0
    while batch := list(islice(choices, _SITUATIONS_A_BATCH)):
        columns = {
            "situation": np.concatenate([np.full(len(each.arms), each.key) for each in batch]),
            "code": np.concatenate([each.arms for each in batch]),
            "chance": np.concatenate([each.chances for each in batch]),
        }
        append(database, "drawn", columns)
        believed += sum(each.believed for each in batch)
        drawn += sum(each.drawn for each in batch)
        on_progress((done := done + len(batch)) / len(rows))
    database.execute(
        "CREATE VIEW chances AS SELECT situation, name AS arm, chance"
        " FROM drawn JOIN active USING (code)"
    )
    return max(0.0, 1 - believed / drawn) if drawn else 0.0


def _choices(
    bandit: Bandit, situations: Iterable[Situation], rows: dict[int, int], active: dict[str, int]
) -> Iterator[_Choice]:
    """Thompson sampling from the posteriors as they stand. `select` would leave a trace."""
    for key, context, candidates, excluded in situations:
        cells = bandit.posteriors(context)
        allowed = set(active if candidates is None else candidates).difference(excluded or ())
        places = [at for at, arm in enumerate(cells.arms) if arm in active and arm in allowed]
        if not places:
            continue
        alphas, betas = cells.alphas[places], cells.betas[places]
        worth = np.nan_to_num(cells.mean_values[places], nan=1.0)
        count = min(_DRAWS_A_ROW * rows[key], _MOST_DRAWS, _MOST_NUMBERS_DRAWN // len(places))
        random = np.random.default_rng(key)  # so that the order of the rows changes nothing
        draws = random.beta(alphas, betas, (max(count, _LEAST_DRAWS), len(places))) * worth
        chances = np.bincount(draws.argmax(axis=1), minlength=len(places)) / len(draws)
        yield _Choice(
            key,
            np.array([active[cells.arms[at]] for at in places])[chances > 0],
            chances[chances > 0],
            believed=rows[key] * float(chances @ (worth * alphas / (alphas + betas))),
            drawn=rows[key] * float(draws.max(axis=1).mean()),
        )
