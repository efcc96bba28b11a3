"""For tests of prefetching, whose refills come when they come."""

import time

HOUR = 3600


def until_hit(stock, *context, **options):
    """Select until a decision comes from stock. Returns them all, that one last."""
    decisions, deadline = [], time.monotonic() + 30
    while time.monotonic() < deadline:
        misses = stock.misses
        decisions.append(stock.select(*context, **options))
        if stock.misses == misses:
            return decisions
        time.sleep(0.002)  # More misses would only compete with the refill.
    raise AssertionError("nothing came from stock")


def exposures(bandit):
    return {arm.name: arm.exposures for arm in bandit.arms() if arm.exposures}
