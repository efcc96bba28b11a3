"""The view `weighted`: each row with the policy's chance of its arm, over the logger's."""

from collections.abc import Callable

from duckdb import DuckDBPyConnection

from betabucket_cli.evaluation.bandit_chances import tabulate_chances
from betabucket_cli.evaluation.log import CHOOSERS, Log, Policy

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


def weigh(
    database: DuckDBPyConnection, log: Log, policy: Policy, on_progress: Callable[[float], None]
) -> float:
    """Make the view. Return the share of a bandit's estimate that is luck, if it learned from it.

    A success raises its own arm's chance. For a Beta, π(α + 1) = E[θ; θ wins] / E[θ], so without
    that rise the estimate would be smaller by the factor E[mean of the winner] / E[highest draw].
    """
    luck = 0.0
    if policy.bandit:
        luck = tabulate_chances(database, policy.bandit, log.situations(), on_progress)
    chance, join = _CHANCES[policy.kind]
    cell = "hash(context, stated)" if policy.kind == "column" else "context"
    database.execute(
        _WEIGHTED.format(cell=cell, choosers=tuple(CHOOSERS), chance=chance, join=join)
    )
    return luck
