"""Signs that something is broken, each with what to do about it."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import betainc

from betabucket_server.analysis.figures import Finding, Summary, Timeline
from betabucket_server.analysis.wording import counted, duration, percent
from betabucket_server.model.settings import Settings

_ENOUGH = 20  # events, for their absence or excess to be no accident
_HOUR = 3600


@dataclass(slots=True)
class Symptoms:
    summary: Summary
    timeline: Timeline
    settings: Settings
    noun: str  # for a bucket
    cells: int  # that are compared
    first_shown_at: float
    last_reward_at: float | None
    collisions: tuple[int, int]


def faults(seen: Symptoms) -> list[Finding]:
    if clicks := list(
        _only_clicks(seen)
    ):  # Every rate is then wrong, and says nothing of the prior.
        checks = (_sample_ratio, _rewards_stopped, _lost_updates)
        return clicks + [finding for check in checks for finding in check(seen)]
    others = (_sample_ratio, _rewards_stopped, _lost_updates, _far_prior, _starved, _collisions)
    return [finding for check in others for finding in check(seen)]


def _only_clicks(seen: Symptoms) -> Iterator[Finding]:
    # The latest decisions are judged, so that history cannot hide it and a repair clears it.
    trials, successes = np.cumsum([seen.timeline.trials[::-1], seen.timeline.successes[::-1]], 1)
    if seen.settings.silence_fails or not len(trials) or trials[-1] < _ENOUGH:
        return
    latest = min(int(np.searchsorted(trials, 25 * _ENOUGH)), len(trials) - 1)
    if successes[latest] >= 0.995 * trials[latest]:
        yield Finding(
            "only_clicks",
            "Only successes are being reported",
            f"{successes[latest]:,.0f} of the last {counted(trials[latest], 'outcome')} were "
            "rewards. A decision never updated counts as nothing, so every arm looks perfect.",
            'Set attribution_window with silence="failure", or send update(id, 0) on display.',
        )


def _sample_ratio(seen: Symptoms) -> Iterator[Finding]:
    ratio, lift = seen.summary.sample_ratio, seen.summary.lift
    if ratio is None or lift is None:
        return
    if not lift.control_trials and ratio.expected * lift.explored_trials >= 5:
        title = "The control group has no outcomes"
    elif ratio.mismatch:
        title = "The control group is the wrong size"
    else:
        return
    yield Finding(
        "sample_ratio",
        title,
        f"It should have {percent(ratio.expected)} of the outcomes, in step with each change of "
        f"the ratio, and has {percent(ratio.observed)}. No lift is claimed.",
        "Report outcomes in the same way on both sides, including for decisions with "
        "explored=False, and give each user a unit of their own.",
    )


def _rewards_stopped(seen: Symptoms) -> Iterator[Finding]:
    timeline, last, now = seen.timeline, seen.last_reward_at, seen.summary.made_at
    starts, trials, successes = map(
        np.array, (timeline.starts, timeline.trials, timeline.successes)
    )
    window = seen.settings.attribution_window or 0
    advice = "Check that traffic still arrives, and that whatever calls update is running."
    if last is None:
        waited = now - seen.first_shown_at
        if trials.sum() >= 100 * _ENOUGH or (waited > _HOUR + window and not trials.any()):
            detail = f"Arms have been served for {duration(waited)} without one."
            yield Finding("no_rewards", "No reward has ever arrived", detail, advice)
        return
    if successes.sum() < _ENOUGH:
        return
    since = starts > last + 1.05 * window
    expected = trials[since].sum() * successes.sum() / max(trials[~since].sum(), 1)
    # A lull no longer than those before it, such as the night's, is no alarm.
    usual = np.diff(starts[successes > 0]).max(initial=timeline.width)
    if expected >= _ENOUGH or now - last > max(3 * usual, _HOUR):
        detail = f"The last came {duration(now - last)} ago."
        if expected >= 1:
            detail += f" The trials since should have had about {expected:,.0f}."
        yield Finding("rewards_stopped", "Rewards have stopped", detail, advice)


def _lost_updates(seen: Symptoms) -> Iterator[Finding]:
    counts = seen.summary.updates
    total = counts.applied + counts.late + counts.unknown

    def share(count: int) -> str:
        return f"{count:,} of {counted(total, 'update')} ({percent(count / total)})"

    if counts.late >= max(_ENOUGH, 0.05 * total):
        setting = "attribution_window or " if seen.settings.attribution_window else ""
        yield Finding(
            "late_rewards",
            "Many rewards are late",
            f"{share(counts.late)} came too late to be learned.",
            f"Lengthen {setting}update_horizon, or send them sooner, with occurred_at.",
        )
    if counts.unknown >= max(_ENOUGH, 0.05 * total):
        yield Finding(
            "unknown_rewards",
            "Many rewards have unknown ids",
            f"{share(counts.unknown)} had an id that this bandit did not issue, or has forgotten.",
            "Check that ids are passed on whole, and to the bandit that issued them.",
        )


def _far_prior(seen: Symptoms) -> Iterator[Finding]:
    prior, trials, successes = seen.settings.prior, seen.summary.trials, seen.summary.successes
    if prior.learned or min(successes, trials - successes) < _ENOUGH:
        return
    rate, strength = successes / trials, prior.alpha + prior.beta
    mean, rarer = prior.alpha / strength, min(rate, 1 - rate)
    odds = mean / (1 - mean) * (1 - rate) / rate
    ruled_out = not 0.005 < betainc(prior.alpha, prior.beta, rate) < 0.995
    far = not 1 / 5 < odds < 5 or (ruled_out and not 2 / 3 < odds < 3 / 2)
    pull = abs(mean - rate) * strength / (strength + trials / max(seen.cells, 1))
    if far and pull > 0.1 * rarer:  # Where the cells have outgrown it, it no longer matters.
        yield Finding(
            "prior_far",
            "The prior is far from the observed rate",
            f"It expects {percent(mean)} and the data say {percent(rate)}, so arms with little "
            f"data look {'better' if mean > rate else 'worse'} than they are.",
            f"Use Prior.learned(), or Prior.from_mean({rate:.3g}, strength={2 / rarer:.0f}).",
        )


def _starved(seen: Symptoms) -> Iterator[Finding]:
    summary = seen.summary
    if summary.trials and summary.starved > max(summary.buckets / 2, 1):
        yield Finding(
            "starved",
            f"Most {seen.noun}s are starved",
            f"{summary.starved:,} of {summary.buckets:,} have too little data to compare arms.",
            f"Use fewer {seen.noun}s or fewer arms, or let them share with Prior.learned().",
        )


def _collisions(seen: Symptoms) -> Iterator[Finding]:
    shared, sampled = seen.collisions
    if shared > sampled / 4:
        yield Finding(
            "collisions",
            "Many buckets mix different contexts",
            f"{shared:,} of {counted(sampled, 'sampled bucket')} hold more than one context, "
            "and learn a single answer for them.",
            "If that is not intended, hash fewer features, or start a bandit with more buckets.",
        )
