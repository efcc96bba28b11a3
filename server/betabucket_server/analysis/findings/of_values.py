"""Warnings that the values of a bandit, whose goal they are, may mislead."""

from collections.abc import Iterator

import numpy as np

from betabucket.v1.analysis_service_pb2 import Finding
from betabucket_server.analysis.findings.answers import Standing
from betabucket_server.analysis.wording import amount, percent
from betabucket_server.model.state.values.sums import LIFETIME, REWARDS, VALUE_SQUARES, VALUES
from betabucket_server.service.views.view import BanditView

_ENOUGH = 20  # rewards, for a lack of values or a large share of them to be no accident
_MOST_MISSING = 0.2
_MOST_SHARE = 0.5  # of an arm's value, for a few of its rewards to have


def doubtful_values(seen: Standing, view: BanditView) -> Iterator[Finding]:
    if seen.settings.goal != "value" or seen.summary.successes < _ENOUGH:
        return
    sums = view.values.by_arm[LIFETIME]
    if (missing := 1 - sums[REWARDS].sum() / seen.summary.successes) > _MOST_MISSING:
        yield Finding(
            code="values_missing",
            warning=True,
            title=f"{percent(missing)} of the rewards have no value",
            detail="They are taken to be worth as much as those that have one."
            if view.values.decide
            else "Until one has, arms compete on their rates, and the figures are of rates.",
            advice="Give value= with each reward, and value=0 with one that earned nothing.",
        )
    # Σv² / (Σv)² is the share of the largest value squared, if the rest are small.
    shares = np.sqrt(sums[VALUE_SQUARES]) / np.maximum(sums[VALUES], 1e-300)
    shares *= (sums[REWARDS] >= _ENOUGH) & view.active
    if shares.max(initial=0) > _MOST_SHARE:
        arm = int(shares.argmax())
        yield Finding(
            code="value_outlier",
            warning=True,
            title=f"One or a few rewards make most of the value of “{view.arm_names[arm]}”",
            detail=f"Its total is {amount(sums[VALUES, arm])}. These figures count all of that, "
            "with wide intervals. The bandit discounts an outlier when it chooses.",
            advice="If a value was wrong, send the right total for that decision.",
        )
