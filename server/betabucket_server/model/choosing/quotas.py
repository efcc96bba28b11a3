"""What can keep the highest draw from being chosen: graduation, and the cap.

The cap is a leaky bucket. Being chosen puts an arm one decision in debt, and every decision pays
`max_arm_share` of each arm's debt off. An arm in debt by more than EVEN_DEBT is passed over while
another is not, so in n decisions it gets at most share·n + MOST_DEBT + 1.
"""

from typing import NamedTuple

from betabucket_server.model.arrays.compiler import vector_kernel
from betabucket_server.model.arrays.types import Floats, Int32s, Ints, Records
from betabucket_server.model.choosing.probability.debts import EVEN_DEBT, REMEMBERED

MOST_DEBT = 8.0


class Quotas(NamedTuple):
    arms: Records
    graduate_after: int  # 0 for none
    reserved: Ints  # by arm: exposures that the fold has yet to see
    share: float
    paid: Floats  # [1]: share times decisions so far
    owed: Floats  # by arm: its debt is this less `paid`
    charges: Records  # a ring of the latest
    charged: Ints  # [1]: how many there have been


@vector_kernel
def is_spent(arm: int, quotas: Quotas) -> bool:
    return bool(quotas.arms[arm].exposures + quotas.reserved[arm] >= quotas.graduate_after)


@vector_kernel
def is_in_debt(arm: int, quotas: Quotas) -> bool:
    return bool(quotas.share < 1 and quotas.owed[arm] > quotas.paid[0] + EVEN_DEBT)


@vector_kernel
def charge(arm: int, quotas: Quotas) -> None:
    """Count one decision for the arm."""
    if quotas.graduate_after:
        quotas.reserved[arm] += 1
    if quotas.share < 1:
        latest = quotas.charges[quotas.charged[0] % REMEMBERED]
        latest.arm, latest.owed, latest.paid = arm, quotas.owed[arm], quotas.paid[0]
        quotas.charged[0] += 1
        quotas.owed[arm] = max(quotas.owed[arm], quotas.paid[0]) + 1
        quotas.paid[0] += quotas.share


@vector_kernel
def least_in_debt(arms: Int32s, start: int, stop: int, quotas: Quotas) -> tuple[int, bool]:
    """Spread evenly when every arm is in debt. Says whether that breaks the cap."""
    best = start
    for i in range(start, stop):
        if quotas.owed[arms[i]] <= quotas.owed[arms[best]]:
            best = i
    excess = quotas.owed[arms[best]] - quotas.paid[0] - MOST_DEBT if start < stop else 0.0
    if excess > 0:
        # Write it off, or these arms would be starved once there are enough others.
        for i in range(start, stop):
            quotas.owed[arms[i]] -= excess
    # Between one write-off and the next, the debts dip by less than a decision.
    return best, start < stop and excess > -1
