"""The answers, in plain words: who wins where, and whether exploring paid."""

import math

from betabucket.v1.analysis_service_pb2 import AnalyzeResponse, Finding, Summary
from betabucket_server.analysis.figures.lift import FEWEST_GROUPS
from betabucket_server.analysis.judging.feature_survey import MOST_ARMS
from betabucket_server.analysis.wording import amount, counted, percent, series
from betabucket_server.model.buckets import Features, Hashed, Segments
from betabucket_server.service.views.view import BanditView

_NOUNS = {Segments: "segment", Hashed: "bucket", Features: "value"}
_NAMED = 3


class Standing:
    """All that the findings are drawn from."""

    def __init__(
        self, view: BanditView, reply: AnalyzeResponse, likely: int, too_new: list[str]
    ) -> None:
        self.summary, self.arms, self.buckets = reply.summary, reply.arms, reply.buckets
        self.too_new = too_new  # arms that some verdicts leave out
        self.likely = likely  # buckets that are all but settled
        self.settings, self.pool = view.description.settings, view.arm_names[view.pool].tolist()
        self.noun = _NOUNS[type(view.description.buckets)]
        self.features = reply.features
        self.first_shown_at = float(view.arms["first_shown_at"][view.exists].min(initial=math.inf))
        self.last_reward_at, self.collisions = view.last_reward_at, view.collisions()


def answers(standing: Standing) -> list[Finding]:
    summary = standing.summary
    first = [_winners(standing) if summary.trials else _no_data(standing), _features(standing)]
    if any(each.matters for each in standing.features):
        first.reverse()
    found = (
        *first,
        _differences(standing),
        _lift(summary, standing.settings.exploration_ratio),
        _left_out(standing),
    )
    return [
        Finding(code=code, title=title, detail=detail, advice=advice)
        for code, title, detail, advice in filter(None, found)
    ]


Parts = tuple[str, str, str, str]  # of a finding: its code, title, detail and advice


def _no_data(standing: Standing) -> Parts:
    detail, advice = "No trial has been counted.", "Report rewards, or import history."
    if pending := standing.summary.pending:
        detail = f"{counted(pending, 'decision')} will count when their window closes."
    elif not standing.pool:
        detail, advice = "No arm is in the pool.", "Add arms, or import history."
    elif not standing.settings.exploration_ratio:
        detail = "Everyone is in the control group, which teaches the bandit nothing."
        advice = "Raise exploration_ratio above 0."
    return "no_data", "There are no outcomes yet", detail, advice


def _winners(standing: Standing) -> Parts:
    summary, noun, likely, pool = standing.summary, standing.noun, standing.likely, standing.pool
    basis = (
        f"This rests on {counted(round(summary.trials), 'trial')}, "
        f"at a reward rate of {percent(summary.successes / summary.trials)}."
    )
    if summary.HasField("total_value"):
        each = amount(summary.total_value / summary.trials)
        basis += f" Arms are compared by value, which comes to {each} a trial."
    if len(pool) < 2:
        title = f"“{pool[0]}” is the only arm in the pool" if pool else "No arm is in the pool"
        detail = f"Only active arms are compared, so none can win. {basis}"
        return "no_contest", title, detail, "Add or resume arms."
    if gone := summary.arms - len(pool):
        basis += f" The verdicts leave out {counted(gone, 'arm')} not in the pool."
    if standing.too_new:
        basis += f" Not yet judged, for want of trials: {_some_of(standing.too_new, 'arm')}."
    spread = _unsettled(summary, noun)
    if likely and summary.settled:
        alone = summary.buckets - summary.settled == 1
        where = "There" if alone else f"In {likely:,} of those"
        spread += f"{where} the leader is over 95% likely, but could be lucky. "
    if standing.features and summary.settled:
        spread += "A value's winner is best on average over everyone who has that value. "
    overall = f"“{summary.overall_leader}” is the best single arm"
    if not summary.settled:
        if summary.overall_settled:
            title = f"{overall}, though no {noun} has a winner of its own yet"
            advice = "If all must get one arm, give that one."
            return "overall_winner", title, spread + basis, advice
        if summary.tied and not summary.learning:
            return _tie(standing, spread + basis)
        detail = f"{spread}The leaders may yet change. {basis}"
        advice = "Keep it running, and do not act on the leaders."
        if any(each.matters for each in standing.features):
            why = "An arm is shown only where it may be best, so its average elsewhere is in doubt."
            advice = "The bandit goes on choosing for each context. Keep it running."
            return "no_winner", "No one value has a clear winner yet", f"{why} {basis}", advice
        return "no_winner", "There is no clear winner yet", detail, advice

    top = max(standing.arms, key=lambda arm: arm.wins)
    within = "for" if standing.features else "in"
    where = f"{summary.settled:,} of {counted(summary.buckets, noun)}"
    if summary.settled == summary.buckets:
        where = f"all {summary.buckets:,} {noun}s" if summary.buckets > 2 else f"both {noun}s"
    if top.wins == summary.settled:
        title = f"“{top.arm}” wins" + (f" {within} {where}" if summary.buckets > 1 else "")
        detail = spread + basis
    else:
        title = f"There is a clear winner {within} {where}"
        one = (
            f"{overall}." if summary.overall_settled else "No single arm is credibly best overall."
        )
        detail = f"{spread}{one} {basis}"
    advice = "The bandit already favours the winners, and goes on testing them."
    return "winners", title, detail, advice


def _tie(standing: Standing, detail: str) -> Parts:
    summary = standing.summary
    title = f"The leading arms are tied in {counted(summary.tied, standing.noun)}"
    ties = {frozenset(each.tied_arms) for each in standing.buckets if each.tied_arms}
    if summary.tied == summary.buckets == len(standing.buckets) and len(ties) == 1:
        title = f"{_some_of(list(standing.buckets[0].tied_arms), 'arm')} are tied"
    return "tied", title, detail, "Choosing the leader of a tie loses under 2% of the reward."


def _some_of(names: list[str], noun: str) -> str:
    more = len(names[_NAMED:])
    quoted = [f"“{name}”" for name in names[:_NAMED]]
    return series(quoted + [counted(more, f"other {noun}")] * bool(more))


def _unsettled(summary: Summary, noun: str) -> str:
    counts = (
        (summary.tied, "tied"),
        (summary.learning, "still learning"),
        (summary.starved, "starved of data"),
    )
    for count, state in counts:
        if count == summary.buckets:
            return f"Every {noun} is {state}. " if count > 1 else f"The bandit is {state}. "
        if count == summary.buckets - summary.settled > 0:
            return f"The other {f'{count:,} are' if count > 1 else 'is'} {state}. "
    rest = [f"{n:,} {'is' if n == 1 else 'are'} {state}" for n, state in counts if n]
    group = "the rest" if summary.settled else counted(summary.buckets, noun)
    return f"Of {group}, {series(rest)}. " if rest else ""


def _features(standing: Standing) -> Parts | None:
    if not standing.features or not standing.summary.trials or len(standing.pool) < 2:
        return None
    mattering = [each for each in standing.features if each.matters]
    if not mattering:
        title = "No feature is yet seen to change which arm is best"
        detail = "One arm may suit everyone, or the differences may be too small to see so far."
        advice = "Keep passing them: a feature that says nothing costs little."
        return "no_feature_matters", title, detail, advice
    names = _some_of([each.name for each in mattering], "feature")
    title = f"{names} {'change' if len(mattering) > 1 else 'changes'} which arm is best"
    losses = [f"{percent(each.importance)} without “{each.name}”" for each in mattering[:_NAMED]]
    detail = f"The reward would fall by about {series(losses)}."
    if rest := len(standing.features) - len(mattering):
        detail += f" {counted(rest, 'other')} {'are' if rest > 1 else 'is'} not yet seen to matter."
    return "features_matter", title, detail, "Pass these with every request."


def _left_out(standing: Standing) -> Parts | None:
    values, parts = sum(each.common_values for each in standing.features), []
    if values > (judged := standing.summary.buckets):
        parts.append(
            f"{judged:,} of {values:,} common values were judged: those of the features that "
            "matter, then the busiest."
        )
    if standing.features and len(standing.pool) > MOST_ARMS:
        compared = f"{MOST_ARMS:,} of {len(standing.pool):,} arms"
        parts.append(f"Only the busiest {compared} were compared, so none is called a winner.")
    if not parts:
        return None
    advice = "For any one value, give it as the context of an analysis."
    return "left_out", "This analysis leaves some things out", " ".join(parts), advice


def _differences(standing: Standing) -> Parts | None:
    summary, noun = standing.summary, standing.noun
    if not summary.differing:
        return None
    role = "the overall winner" if summary.overall_settled else "the likeliest choice for everyone"
    where, leader = counted(summary.differing, noun), summary.overall_leader
    title, advice = f"One arm would not suit every {noun}", f"Keep choosing by {noun}."
    beaten = f"{where}, another arm credibly beats “{leader}”, {role}."
    if standing.features:
        title, advice = "One arm would not suit everyone", "The bandit already allows for this."
    detail = f"For {beaten}" if standing.features else f"In {beaten}"
    return "segments_differ", title, detail, advice


def _lift(summary: Summary, exploration_ratio: float) -> Parts:
    lift, ratio = summary.lift, summary.sample_ratio
    if not summary.HasField("lift"):
        detail = "There is no control group to compare the bandit with."
        advice = "Set exploration_ratio below 1, and pass each user's id as the unit."
        return "no_control", "Lift is not being measured", detail, advice
    counts = f"{lift.explored_trials:,.0f} explored and {lift.control_trials:,.0f} control requests"
    if ratio.mismatch:
        detail = f"The {counts} are not in the configured ratio, so they cannot be compared."
        return "lift_withheld", "Lift cannot be judged", detail, "Mend the control group first."
    stalled = None
    if exploration_ratio in (0, 1):
        stalled = f"While exploration_ratio is {exploration_ratio:.0f}, nothing more is compared."
    if not lift.HasField("lift"):
        needed = f"Each side needs rewards from {FEWEST_GROUPS} users or more."
        detail = f"So far there are {counts}. {needed}"
        advice = "Keep it running."
        if {lift.explored_rate, lift.control_rate} <= {0, 1}:
            advice += " Report both rewards and misses; a list is judged by its page_id alone."
        return "lift_unknown", "It is too early to say if exploring pays", detail, stalled or advice
    earned = "reward"
    sides = f"a reward rate of {percent(lift.explored_rate)} against {percent(lift.control_rate)}"
    if lift.HasField("explored_value"):
        earned = "value"
        sides = f"a value of {amount(lift.explored_value)} a request against "
        sides += amount(lift.control_value)
    detail = (
        f"The lift is {percent(lift.lift, '+')} (95% interval {percent(lift.low, '+')} to "
        f"{percent(lift.high, '+')}): {sides}, over {counts}."
    )
    if not lift.credible:
        advice = (
            stalled or "Keep it running: a verdict allows for repeated looks, so it needs more."
        )
        return "lift_unclear", "Exploring and control are too close to call", detail, advice
    if lift.lift > 0:
        title = f"Exploring paid: {percent(lift.lift)} more {earned} than control"
        advice = stalled or "Raise exploration_ratio, keeping a small control."
        return "lift_positive", title, detail, advice
    title = f"Exploring has cost {percent(-lift.lift)} of the {earned}"
    advice = "Add what the control group gets as an arm, or lower exploration_ratio."
    return "lift_negative", title, detail, advice
