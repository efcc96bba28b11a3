"""Signs that something is broken, each with what to do about it."""

import math
from collections.abc import Iterator

import numpy as np

from betabucket.v1.analysis_service_pb2 import Finding
from betabucket_server.analysis.findings.answers import Standing
from betabucket_server.analysis.findings.base_rate import misleading_base_rate
from betabucket_server.analysis.findings.of_values import doubtful_values
from betabucket_server.analysis.findings.prior_check import better_prior
from betabucket_server.analysis.wording import counted, duration, percent
from betabucket_server.model.arrays.types import Ints
from betabucket_server.model.state.decisions.ledger_bits import Status
from betabucket_server.model.state.timeline.bins import DAY, HOUR, WEEK
from betabucket_server.model.state.timeline.history import DECIDED, UPDATES
from betabucket_server.service.views.past import Past, Series
from betabucket_server.service.views.view import BanditView

_ENOUGH = 20  # events, for their absence or excess to be no accident
_DROUGHT = 2000  # trials with no reward, where no rate is known to expect
_REMEMBERED = 42 * DAY  # how far back decisions are looked at
_LONG_WEEKEND = 4 * DAY
_AFRESH = "Then analyse the time since that repair, as the earlier counts stay wrong."
_CHECK_UPDATES = "Check that traffic still arrives, and that whatever calls update is running."


def diagnose(seen: Standing, view: BanditView, past: Past, busiest: Ints) -> list[Finding]:
    decided = past.series(DECIDED, since=seen.summary.made_at - _REMEMBERED)
    clicks = list(_only_clicks(seen, decided))
    faults = [*diagnose_lift(seen), *_no_rewards(seen, decided)]
    faults += [
        *_rewards_stopped(seen, decided, view.served_since_reward),
        *_lost_updates(seen, past),
    ]
    if clicks:  # Then every rate is wrong, and there is no point in tuning.
        return clicks + faults
    misled = [] if faults else misleading_base_rate(view, busiest)  # Lost rewards look the same.
    faults += doubtful_values(seen, view)
    return [*faults, *misled, *_far_prior(seen, view), *_starved(seen), *_collisions(seen)]


def diagnose_lift(seen: Standing) -> list[Finding]:
    return [*_sample_ratio(seen), *_one_sided(seen)]


def _warning(code: str, title: str, detail: str, advice: str) -> Finding:
    return Finding(code=code, warning=True, title=title, detail=detail, advice=advice)


def _only_clicks(seen: Standing, decided: Series) -> Iterator[Finding]:
    # The latest decisions are judged, so that history cannot hide it and a repair clears it.
    trials, successes = np.cumsum([decided.trials[::-1], decided.successes[::-1]], 1)
    if not len(trials):  # All is recorded history, which no window completes.
        trials, successes = np.array([[seen.summary.trials], [seen.summary.successes]])
    elif seen.settings.silence_fails:
        return
    if trials[-1] < _ENOUGH:
        return
    latest = min(int(np.searchsorted(trials, 25 * _ENOUGH)), len(trials) - 1)
    if successes[latest] >= 0.995 * trials[latest]:
        outcomes = counted(round(trials[latest]), "outcome")
        yield _warning(
            "only_clicks",
            "Only successes are being reported",
            f"{successes[latest]:,.0f} of the last {outcomes} were "
            "rewards. A miss that is not reported counts as nothing, so every arm looks perfect.",
            'Set attribution_window with silence="failure", or send update(id, 0) on display.'
            if len(decided.starts)
            else "Record or import the showings that had no reward too.",
        )


def _sample_ratio(seen: Standing) -> Iterator[Finding]:
    ratio, lift = seen.summary.sample_ratio, seen.summary.lift
    if not seen.summary.HasField("lift"):
        return
    if not lift.control_trials and ratio.expected * lift.explored_trials >= 5:
        title = "The control group has no outcomes"
    elif ratio.mismatch:
        title = "The control group is the wrong size"
    else:
        return
    yield _warning(
        "sample_ratio",
        title,
        f"It should have {percent(ratio.expected)} of the outcomes, in step with each change of "
        f"the ratio, and has {percent(ratio.observed)}. No lift is claimed.",
        "Report outcomes in the same way on both sides, including for decisions with "
        f"explored=False, and give each user a unit of their own. {_AFRESH}",
    )


def _one_sided(seen: Standing) -> Iterator[Finding]:
    """A window counts both sides' trials by itself, so the sample ratio cannot show this."""
    lift = seen.summary.lift
    if not lift.HasField("explored_rate"):
        return
    rate = max(lift.explored_rate, lift.control_rate)
    enough = rate * min(lift.explored_trials, lift.control_trials) >= 2 * _ENOUGH
    if enough and not min(lift.explored_rate, lift.control_rate):
        yield _warning(
            "one_sided",
            f"The {'control' if lift.explored_rate else 'explored'} side has no rewards",
            f"The other side has a reward rate of {percent(rate)}. No lift is claimed.",
            f"Report rewards alike, whether or not a decision has explored=False. {_AFRESH}",
        )


def _no_rewards(seen: Standing, decided: Series) -> Iterator[Finding]:
    last = seen.last_reward_at
    trials, waited = decided.trials.sum(), seen.summary.made_at - seen.first_shown_at
    window = seen.settings.attribution_window or 0
    if last is not None:
        barren = trials >= _DROUGHT and not decided.successes.any()
        if barren and last + window + HOUR >= decided.starts[0]:  # Or they have long stopped.
            yield _warning(
                "no_rewards",
                "Rewards are not reaching the arms",
                f"Pages or the control group are rewarded, but none of {trials:,.0f} trials was.",
                "Update the id of each arm's decision, as well as a list's page_id.",
            )
        return
    if trials >= _DROUGHT:
        detail = f"There have been {counted(round(trials), 'trial')} without a reward."
    elif not trials and waited > HOUR + window:
        detail = f"The first was made {duration(waited)} ago, and none has had an update."
    else:
        return
    yield _warning("no_rewards", "No decision has ever been rewarded", detail, _CHECK_UPDATES)


def _rewards_stopped(seen: Standing, decided: Series, served_since: int) -> Iterator[Finding]:
    if (last := seen.last_reward_at) is None:
        return
    starts, widths, trials, successes = decided
    since = starts > last + 1.05 * (seen.settings.attribution_window or 0)
    # Windows that closed late, as after a restart, bring their rewards into a later bin.
    since &= starts > starts[successes > 0].max(initial=0)
    rewards, unrewarded, silence = successes.sum(), trials[since].sum(), seen.summary.made_at - last
    odds = unrewarded / max(trials[~since].sum(), 1)
    # The chance that every reward would come before those trials allows for there being few.
    barren = rewards * math.log1p(odds) > -math.log(1e-6) and rewards * odds >= _ENOUGH
    long_barren = not rewards and unrewarded >= _DROUGHT
    # A lull no longer than those before it, such as the night's, is no alarm.
    lulls = np.diff(starts[successes > 0]) - widths[successes > 0][:-1]
    usual = lulls.max(initial=0) + min(widths.max(initial=0), HOUR)
    # Until a week has shown its lulls, a site that asks for no decisions may only be closed.
    is_open = served_since * rewards >= _ENOUGH * trials.sum()
    patience = HOUR if is_open or last - starts.min(initial=last) >= WEEK else _LONG_WEEKEND
    if barren or long_barren or (rewards >= _ENOUGH and silence > max(3 * usual, patience)):
        detail = f"The last came {duration(silence)} ago."
        if rewards * odds >= 1:
            detail += f" The trials since should have had about {rewards * odds:,.0f}."
        yield _warning("rewards_stopped", "Rewards have stopped", detail, _CHECK_UPDATES)


def _lost_updates(seen: Standing, past: Past) -> Iterator[Finding]:
    if late := _recent_share(past, Status.LATE, seen.summary.made_at):
        setting = "attribution_window or " if seen.settings.attribution_window else ""
        yield _warning(
            "late_rewards",
            "Many rewards are late",
            f"{late} came too late to be learned.",
            f"Lengthen {setting}update_horizon, or send them sooner, with occurred_at.",
        )
    if unknown := _recent_share(past, Status.UNKNOWN, seen.summary.made_at):
        yield _warning(
            "unknown_rewards",
            "Many rewards have unknown ids",
            f"{unknown} had an id that this bandit did not issue, or has forgotten.",
            "Check that ids are passed on whole, and to the bandit that issued them.",
        )


def _recent_share(past: Past, status: Status, now: float) -> str | None:
    """The hour shows a new fault at once, and the day one that comes with a nightly job."""
    judged = [UPDATES + each for each in (Status.APPLIED, Status.LATE, Status.UNKNOWN)]
    for name, length in (("hour", HOUR), ("day", DAY)):
        count = past.series(UPDATES + status, since=now - length).trials.sum()
        total = past.series(*judged, since=now - length).trials.sum()
        if count >= max(_ENOUGH, 0.05 * total):
            share = f"{count:,.0f} of {counted(total, 'update')} ({percent(count / total)})"
            return f"In the last {name}, {share}"
    return None


def _far_prior(seen: Standing, view: BanditView) -> Iterator[Finding]:
    prior, trials, successes = seen.settings.prior, seen.summary.trials, seen.summary.successes
    if prior.learned or min(successes, trials - successes) < _ENOUGH:
        return
    if better := better_prior(view, prior):
        mean = prior.alpha / (prior.alpha + prior.beta)
        digits = 2 - math.floor(math.log10(min(better.mean, 1 - better.mean)))
        strength = f"{better.strength:.{0 if better.strength >= 10 else 2}f}"
        yield _warning(
            "prior_far",
            "The prior is far from the observed rates",
            f"It expects {percent(mean)} and a typical arm has {percent(better.mean)}, so arms "
            f"with little data look {'better' if mean > better.mean else 'worse'} than they are.",
            "Use Prior.learned(), or "
            f"Prior.from_mean({better.mean:.{digits}f}, strength={strength}).",
        )


def _starved(seen: Standing) -> Iterator[Finding]:
    summary = seen.summary
    if seen.features:  # A thin value borrows from the rest, and takes nothing from them.
        return
    if summary.trials and summary.starved > max(summary.buckets / 2, 1):
        share = "" if seen.settings.prior.learned else ", or let them share with Prior.learned()"
        yield _warning(
            "starved",
            f"Most {seen.noun}s are starved",
            f"{summary.starved:,} of {summary.buckets:,} have too little data to compare arms.",
            f"Use fewer {seen.noun}s or fewer arms{share}.",
        )


def _collisions(seen: Standing) -> Iterator[Finding]:
    shared, sampled = seen.collisions
    if shared > sampled / 4:
        yield _warning(
            "collisions",
            "Many buckets mix different contexts",
            f"{shared:,} of {counted(sampled, 'sampled bucket')} hold more than one context, "
            "and learn a single answer for them.",
            "If that is not intended, start a bandit with Features, which has no buckets to share "
            "and finds the features that matter. Or hash fewer features, into more buckets.",
        )
