"""What the HTML report and the terminal both say of an analysis, besides its findings."""

from collections.abc import Sequence
from dataclasses import asdict
from datetime import UTC, datetime
from typing import Any, NamedTuple

import msgspec

from betabucket import Analysis, Features, Hashed, Segments
from betabucket.analysis import Lift, TimeRange
from betabucket_cli.configuration.durations import format_duration
from betabucket_server.analysis.wording import amount, counted, percent

_NOUNS = {Segments: "segment", Hashed: "bucket", Features: "value"}


class Fact(NamedTuple):
    label: str
    value: str
    note: str


def bucket_noun(analysis: Analysis) -> str:
    return _NOUNS[type(analysis.bandit.buckets)]


def measure(analysis: Analysis) -> str:
    """What the arms are compared by."""
    return "rate" if analysis.summary.total_value is None else "value"


def covers(analysis: Analysis) -> str:
    if analysis.time_range:
        return covering([analysis.time_range])
    return f"Covers all time up to {_moment(analysis.summary.made_at)} UTC."


def covering(spans: Sequence[TimeRange]) -> str:
    """Each bandit widens a range to its own bins."""
    since, until = min(span.since for span in spans), max(span.until for span in spans)
    return f"Covers {_moment(since)} to {_moment(until)} UTC."


def decays(analysis: Analysis) -> bool:
    """The counts of a range of time never do."""
    return analysis.bandit.settings.half_life is not None and analysis.time_range is None


def _moment(seconds: float) -> str:
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%d %H:%M}"


def set_up(analysis: Analysis) -> list[str]:
    """The settings that bear on how to read the figures."""
    bandit, settings, prior = analysis.bandit, analysis.bandit.settings, analysis.bandit.prior
    parts = [counted(analysis.summary.arms, "arm")]
    if isinstance(rule := bandit.buckets, Hashed):
        parts.append(f"{', '.join(rule.features)} hashed into {counted(rule.count, 'bucket')}")
    elif isinstance(rule, Features):
        parts.append(counted(len(rule.names) + len(rule.numbers), "feature"))
    else:
        parts.append(counted(analysis.summary.buckets, "segment"))
    parts.append(
        "learned prior" if prior.is_learned else f"prior Beta({prior.alpha:.4g}, {prior.beta:.4g})"
    )
    durations = {
        "window": settings.attribution_window,
        "half-life": settings.half_life,
        "sticky for": settings.sticky_for,
    }
    parts += [f"{name} {format_duration(value)}" for name, value in durations.items() if value]
    if settings.exploration_ratio < 1:
        parts.append(f"{percent(1 - settings.exploration_ratio)} control")
    return parts


def interval(lift: Lift) -> str:
    return f"{percent(lift.low or 0, '+')} to {percent(lift.high or 0, '+')}"


def key_facts(analysis: Analysis) -> list[Fact]:
    summary, noun = analysis.summary, bucket_noun(analysis)
    pending = "in this time" if analysis.time_range else f"{summary.pending:,} pending"
    facts = [Fact("Trials", f"{summary.trials:,}", pending)]
    if summary.trials:
        rewards = counted(round(summary.successes, 1), "reward")
        facts.append(Fact("Reward rate", percent(summary.successes / summary.trials), rewards))
        if (total := summary.total_value) is not None:
            facts.append(Fact("Value", amount(total), f"{amount(total / summary.trials)} a trial"))
    rest = f"{summary.learning:,} learning, {summary.starved:,} starved"
    if summary.tied:
        rest = f"{summary.tied:,} tied, {rest}"
    if summary.buckets:
        facts.append(Fact(f"Settled {noun}s", f"{summary.settled:,} of {summary.buckets:,}", rest))
    if summary.lift and summary.lift.lift is not None:
        note = f"95%: {interval(summary.lift)}"
        facts.append(Fact("Lift over control", percent(summary.lift.lift, "+"), note))
    if summary.occupancy is not None:
        facts.append(Fact("Occupancy", percent(summary.occupancy), "of hash buckets have data"))
    if (cold := summary.cold_start).share is not None:
        note = f"{cold.rewarded:,} of {counted(cold.judged, 'arm')} rewarded in 24 h"
        if not cold.judged:
            note = f"{cold.young_rewarded:,} of {counted(cold.young, 'arm')} rewarded so far"
        facts.append(Fact("Cold-start success", percent(cold.share), note))
    if spread := summary.concentration:
        note = f"top tenth {percent(spread.top_tenth)}, Gini {spread.gini:.2f}"
        facts.append(Fact("Top arm's traffic", percent(spread.top_arm), note))
    return facts


def as_data(analysis: Analysis) -> dict[str, Any]:
    """All but the cells, ready for JSON."""
    parts = (
        "summary",
        "findings",
        "arms",
        "buckets",
        "timeline",
        "features",
        "positions",
        "time_range",
    )
    figures: dict[str, Any] = _plain({part: getattr(analysis, part) for part in parts})
    return {"bandit": analysis.bandit.name, "settings": asdict(analysis.bandit.settings)} | figures


def cell_data(analysis: Analysis) -> Any:
    return _plain([cell._asdict() for cell in analysis.cells])


def _plain(figures: object) -> Any:
    """JSON has no NaN, so it becomes null."""
    return msgspec.json.decode(msgspec.json.encode(figures))
