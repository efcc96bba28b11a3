"""Keeps the decisions that are served within `max_arm_share`.

The server keeps each batch within it, but demand picks which part of a batch is served. So the
server's leaky bucket is kept here again: serving an arm puts it one decision in debt, and every
decision pays `share` of each debt off. In n decisions an arm gets at most share·n + MOST_DEBT + 1.
"""

import threading

from betabucket.decisions import Decision

MOST_DEBT = 8
_MOST_PASSED_OVER = 8  # in one select, before it is left to the server


class Cap:
    def __init__(self) -> None:
        self.share = 1.0
        self.has_refused = False  # since the refiller last looked
        self._lock = threading.RLock()  # A signal's handler may select.
        self._paid = 0.0
        self._owed: dict[str, float] = {}  # An arm's debt is this less `_paid`.

    def take(self, decisions: list[Decision]) -> Decision:
        """Pop the next decision that the cap allows. `IndexError` if there is none to be had."""
        for _ in range(_MOST_PASSED_OVER):
            decision = decisions.pop()
            if decision.arm is None or decision.over_cap or self._charge(decision.arm):
                return decision
        self.has_refused = True
        raise IndexError

    def _charge(self, arm: str) -> bool:
        with self._lock:
            debt = max(self._owed.get(arm, 0) - self._paid, 0)
            if debt > MOST_DEBT:
                return False
            self._owed[arm] = self._paid + debt + 1
            self._paid += self.share
        return True

    def forget_paid_debts(self) -> None:
        with self._lock:
            paid, self._paid = self._paid, 0
            self._owed = {arm: owed - paid for arm, owed in self._owed.items() if owed > paid}
