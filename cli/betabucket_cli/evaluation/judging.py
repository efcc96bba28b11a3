"""Which of a log's rows to go by, whether they can answer, and what they say."""

import math
from dataclasses import dataclass, field

from duckdb import DuckDBPyConnection

from betabucket_cli.console import CommandError
from betabucket_cli.evaluation import estimators
from betabucket_cli.evaluation.estimators import Estimate, Sums
from betabucket_cli.evaluation.log import CHOOSERS, CONTROL, Log, Policy
from betabucket_cli.wording import quoted, suggestion
from betabucket_server.analysis.wording import counted, percent, series

LEAST_EFFECTIVE_ROWS = 50
MOST_UNKNOWN = 0.1
"""The share of the policy's rewards that a log may say nothing of, and still answer."""

LEFT_OUT = {
    "retracted": "retracted",
    "undelivered": "never delivered",
    "list": "in lists, which have no probability",
    "pending": "still in the attribution window",
    "unreported": "never updated (--silence failure counts these as 0)",
    "no_arm": "with no eligible arm",
    "no_candidate": "in which the arm was no candidate",
}


@dataclass(frozen=True, kw_only=True)
class Evaluation:
    """What a policy would have earned for each decision. Intervals are of 95%."""

    policy: str
    estimate: float | None
    """The self-normalised one. None if the log cannot answer."""
    low: float
    high: float
    effective_rows: float
    rows: int
    """Those that the estimate rests on."""
    mean_weight: float
    cannot_answer: str | None = None
    """Why not."""
    estimators: dict[str, Estimate] = field(default_factory=dict)
    """Where the log cannot answer, their intervals are all that a reward can be."""
    logged: Estimate
    """What the logging policy earned."""
    control: Estimate | None
    gain: Estimate | None = None
    """The policy's result less the logging policy's."""
    left_out: dict[str, int]
    notes: list[str]


def judge(database: DuckDBPyConnection, log: Log, policy: Policy, luck: float) -> Evaluation:
    by_source = estimators.sums_by_source(database)
    left_out = {why: by_source[why].rows for why in LEFT_OUT if why in by_source}
    usable = {source: by_source[source] for source in CHOOSERS if source in by_source}
    if not usable:
        raise CommandError(f"the log has no decision to go by{_because(by_source)}")
    everything = estimators.together(list(usable.values()))
    lost = min(1.0, log.lost_outcomes / everything.rows)

    # Sources may serve different people with different support, so they are not pooled.
    source = min(usable, key=lambda each: _rank(usable[each], lost))
    sums, notes = usable[source], list(log.notes)
    if len(usable) > 1:
        notes.append(f"The estimate is from the {counted(sums.rows, 'row')} {CHOOSERS[source]}.")
    obstacle = _obstacle(sums, lost)
    if obstacle and not sums.w and policy.kind == "arm":
        obstacle = _never_shown(database, policy.name)
    elif obstacle and source == "fixed":
        obstacle += "; every arm was assigned with probability 1, so nothing else was tried"

    found = _estimates(database, log, source, sums, lost) if sums.ww else {}
    if policy.bandit and log.bandit == policy.name:
        found = {name: _without_luck(each, luck) for name, each in found.items()}
        notes.append(f"The bandit learned from this log, so {percent(luck)} is taken off as luck.")
    elif policy.bandit:
        notes.append(f"If the bandit learned from these rows, about {percent(luck)} is luck.")
    logged = estimators.self_normalised(everything.unweighted(), lost)
    answer = None if obstacle else found["self_normalised"]
    if obstacle:
        found = {name: Estimate(each.estimate, *sums.bounds) for name, each in found.items()}
    control = by_source.get(CONTROL)
    return Evaluation(
        policy=str(policy),
        estimate=answer.estimate if answer else None,
        low=answer.low if answer else everything.bounds[0],
        high=answer.high if answer else everything.bounds[1],
        effective_rows=sums.effective_rows,
        rows=sums.rows,
        mean_weight=sums.mean_weight,
        cannot_answer=obstacle,
        estimators=found,
        logged=logged,
        control=estimators.self_normalised(control.unweighted(), lost) if control else None,
        gain=_difference(answer, logged) if answer else None,
        left_out=left_out,
        notes=notes,
    )


def left_out_in_words(left_out: dict[str, int]) -> str:
    return series([f"{rows:,} {LEFT_OUT[why]}" for why, rows in left_out.items()])


def _because(by_source: dict[str, Sums]) -> str:
    reasons = LEFT_OUT | {CONTROL: "in the control group, whose arms are not known"}
    parts = [f"{sums.rows:,} {reasons[why]}" for why, sums in by_source.items()]
    return f": it has {series(parts)}" if parts else " in that time"


def _rank(sums: Sums, lost: float) -> tuple[bool, float]:
    """By weights alone, since choosing by rewards would bias the estimate."""
    return _obstacle(sums, lost) is not None, sums.unseen + (sums.effective_rows + 1) ** -0.5


def _obstacle(sums: Sums, lost: float) -> str | None:
    if sums.unseen > MOST_UNKNOWN:
        share = percent(1 - sums.mean_weight)
        return f"about {share} of the policy's choices are ones that the logger almost never made"
    if sums.effective_rows < LEAST_EFFECTIVE_ROWS:
        return (
            f"too few rows show what the policy would do: they are worth "
            f"{sums.effective_rows:.0f}, and it takes {LEAST_EFFECTIVE_ROWS}"
        )
    if sums.mean_weight - 2 * sums.weight_margin > 1 + MOST_UNKNOWN:
        return (
            f"the weights average {sums.mean_weight:.3g}, not 1, so the probabilities are not "
            "those by which the arms were chosen, or rows or arms are missing"
        )
    if lost > MOST_UNKNOWN:
        return f"the server dropped the outcomes of up to {percent(lost)} of the decisions"
    return None


def _never_shown(database: DuckDBPyConnection, arm: str) -> str:
    query = f"SELECT DISTINCT arm FROM logged WHERE source IN {tuple(CHOOSERS)} ORDER BY arm"
    shown = [name for (name,) in database.execute(query).fetchall()]
    return f"the logger never showed {quoted(arm)}; {suggestion(arm, shown)}".removesuffix("?")


def _estimates(
    database: DuckDBPyConnection, log: Log, source: str, sums: Sums, lost: float
) -> dict[str, Estimate]:
    unknown = sums.unseen + lost
    return {
        "self_normalised": estimators.self_normalised(sums, unknown),
        "inverse_propensity": estimators.inverse_propensity(sums, unknown),
        "doubly_robust": estimators.doubly_robust(
            database, source, sums, unknown, log.has_predictions
        ),
    }


def _without_luck(found: Estimate, luck: float) -> Estimate:
    """The luck is itself a rough figure, so the interval allows for none and for twice as much."""
    return Estimate(found.estimate * (1 - luck), found.low * (1 - luck) ** 2, found.high)


def _difference(first: Estimate, second: Estimate) -> Estimate:
    """As if they were independent. They rise and fall together, so this errs on the wide side."""
    gap = first.estimate - second.estimate
    below = math.hypot(first.estimate - first.low, second.high - second.estimate)
    above = math.hypot(first.high - first.estimate, second.estimate - second.low)
    return Estimate(gap, gap - below, gap + above)
