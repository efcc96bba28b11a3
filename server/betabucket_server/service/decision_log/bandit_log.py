"""What one bandit puts in the log. Each row is logged by the replica that took its call."""

import hashlib
from collections.abc import Mapping
from typing import Any

from betabucket_server.model.arrays.types import Bytes, Flags
from betabucket_server.model.format import events
from betabucket_server.model.format.ids import claims, unpack
from betabucket_server.model.settings import DAY
from betabucket_server.model.state.bandit import Bandit
from betabucket_server.service.decision_log.entries import Call, decisions_entry, encode, spaced
from betabucket_server.service.decision_log.folder import Owner
from betabucket_server.service.decision_log.log import DecisionLog, Entry, Partition
from betabucket_server.service.decision_log.stock import Stock
from betabucket_server.service.decision_log.tables import DECISIONS, OUTCOMES, WITHDRAWALS, Table
from betabucket_server.service.journaling.guard import Guard


class BanditLog:
    def __init__(self, log: DecisionLog, name: str, bandit: Bandit) -> None:
        life = hashlib.blake2b(bandit.definition.secret.tobytes(), digest_size=6).hexdigest()
        self.owner, self.stock = Owner(name, life), Stock()
        self._log, self._is_erased = log, False

    def decided(self, call: Call, which: Flags) -> None:
        if which.any():
            time = call.selection.decisions["time"][which.argmax()]
            self._add(DECISIONS, time, decisions_entry(call, which))

    def served(self, ids: Bytes) -> None:
        """Log those that this replica decided ahead, unless it has already."""
        found, too_late = self.stock.take(ids)
        for call, which in found:
            self.decided(call, which)
        if too_late:
            self._log.drop(DECISIONS.name, self.owner, too_late)

    def changed(self, state: Guard, ids: Bytes, now: float, retracted: bool) -> None:
        """Log how decisions stand after an update or a retraction, in the days of their making."""
        decisions = claims(unpack(ids)[0])
        with state as (bandit, _):
            sequence, rewards = (
                bandit.now.sequence,
                bandit.outcomes.ledger.highest_rewards(decisions),
            )
            totals = bandit.values.totals.standing(decisions) if bandit.values.in_use else None
        days = decisions["time"] // DAY
        for day in set(days.tolist()):
            rows = (days == day).nonzero()[0]
            fields = {
                "ids": spaced(ids.take(rows, axis=0)),
                "time": now,
                "sequence": sequence,
                "retracted": retracted,
                "rewards": None if retracted else rewards[rows].tolist(),
                "totals": None if totals is None else totals[rows].tolist(),
            }
            self._add_fields(OUTCOMES, day * DAY, fields, len(rows))

    def withdrawn(self, rows_by_request: Mapping[str, list[int]], now: float) -> None:
        for request_id, rows in rows_by_request.items():
            listed: list[Any] = rows or [None]  # A null stands for every row.
            fields = {"time": now, "request_id": request_id, "request_rows": listed}
            self._add_fields(WITHDRAWALS, now, fields, len(listed))

    def folded(self, event: events.Event) -> None:
        """Hear of what any replica wrote."""
        if isinstance(event, events.Served) and len(event.ids):
            self.served(event.ids)
        elif isinstance(event, events.SegmentsForgotten):
            self.stock.forget(set(event.names))
            self._log.erase(
                lambda folder: folder.erase_segments(self.owner, event.names, event.time)
            )

    def erase(self) -> None:
        self._is_erased = True
        self._log.erase(lambda folder: folder.erase_bandit(self.owner))

    def _add_fields(self, table: Table, time: float, fields: object, rows: int) -> None:
        line = encode(fields)
        self._add(table, time, Entry(line, rows, len(line)))

    def _add(self, table: Table, time: float, entry: Entry) -> None:
        if not self._is_erased:
            self._log.add(Partition(table.name, self.owner, int(time // DAY)), entry)
