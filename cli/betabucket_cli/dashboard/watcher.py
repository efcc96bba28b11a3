"""Reads from the server what viewers are looking at, once for all of them, and nothing else."""

import logging
import math
import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Final

from betabucket import BetabucketError
from betabucket_cli.connection import Connection
from betabucket_cli.dashboard import figures, schedule
from betabucket_cli.dashboard.health import Health, HealthChecks
from betabucket_cli.dashboard.schedule import Reading, Subject

log = logging.getLogger(__name__)

WATCHED_FOR = 3.0  # seconds after a viewer last asked. A tab that is hidden stops asking.
KEPT_FOR = 600.0  # seconds for which figures outlive their last viewer
_LIST: Final = None  # the list of bandits, among the views that are watched


class Watcher:
    """Viewers call `bandits` and `bandit`, which never wait. `check_health` and `read_next` do.

    Each of those two has a thread, so that a long analysis does not hide a server's going down.
    The threads share only values and dictionaries, which are copied before they are walked.
    """

    def __init__(self, connection: Connection, clock: Callable[[], float] = time.monotonic) -> None:
        self._client, self._checks = connection.client(), HealthChecks(connection)
        self._clock = clock
        self._asked_at: dict[Subject | None, float] = {}
        self._readings: dict[Subject, Reading] = {}
        self._names = Reading()
        self._health: dict[str, Health | None] = dict.fromkeys(connection.addresses)
        self._checked_at = self._health_changed_at = -math.inf

    def bandits(self) -> dict[str, Any]:
        """The list. It is None until the server has given the names."""
        self._asked_at[_LIST] = self._clock()
        names, rows = self._names, []
        for name in names.figures or ():
            reading = self._readings.get(Subject(name, brief=True), Reading())
            row = {"name": name, "age": self._age(reading), "error": reading.error}
            rows.append(row | (reading.figures or {}))
        return {
            "servers": self._health,
            "error": names.error,
            "age": self._age(names),
            "rows": None if names.figures is None else rows,
        }

    def bandit(self, page: Subject, version_held: str | None = None) -> dict[str, Any]:
        """A bandit's page. The figures are left out if the viewer has them already."""
        self._asked_at[page] = self._clock()
        names, reading = self._names, self._readings.get(page, Reading())
        version = reading.read_at and repr(reading.read_at)
        return {
            "servers": self._health,
            "error": names.error or reading.error,
            "age": self._age(reading),
            "missing": names.figures is not None and page.bandit not in names.figures,
            "version": version,
            "figures": None if version == version_held else reading.figures,
        }

    def check_health(self) -> bool:
        """Returns whether there was anything to do, as `read_next` does."""
        if not self._watched() or self._clock() < self._checked_at + schedule.INTERVAL:
            return False
        health = self._checks.check()
        self._checked_at = self._clock()
        if health != self._health and any(self._health.values()):
            self._health_changed_at = self._checked_at
        self._health = {**health}
        return True

    def read_next(self) -> bool:
        """Read the names if they are due, and then the one subject that has waited longest."""
        self._forget_unwatched()
        if not (watched := self._watched()):
            return False
        if self._clock() >= self._names.tried_at + schedule.INTERVAL:
            self._read_names()
        if self._names.error:
            return False
        names = self._names.figures
        shares = schedule.shares(
            pages=[page for page in watched if page is not _LIST and page.bandit in names],
            rows=[Subject(name, brief=True) for name in names if _LIST in watched],
        )
        due = {subject: self._due_at(subject, share) for subject, share in shares.items()}
        subject = min(due, key=due.__getitem__, default=None)
        if subject is None or due[subject] > self._clock():
            return False
        self._read(subject)
        return True

    def close(self) -> None:
        """Calls that are under way end at once."""
        self._client.close()
        self._checks.close()

    def _watched(self) -> list[Subject | None]:
        since = self._clock() - WATCHED_FOR
        return [view for view, asked_at in self._asked_at.copy().items() if asked_at > since]

    def _age(self, reading: Reading) -> float | None:
        return None if reading.read_at is None else self._clock() - reading.read_at

    def _due_at(self, subject: Subject, share: float) -> float:
        reading = self._readings.get(subject, Reading())
        if reading.error and reading.tried_at < self._health_changed_at:
            return self._health_changed_at  # Its cause may have passed.
        return schedule.due_at(reading, share)

    def _read_names(self) -> None:
        try:
            names = dict.fromkeys(self._client.list_bandits())
        except BetabucketError as error:
            self._names = replace(self._names, error=str(error), tried_at=self._clock())
            return
        self._names = Reading(names, read_at=self._clock(), tried_at=self._clock())
        self._readings = {key: each for key, each in self._readings.items() if key.bandit in names}

    def _read(self, subject: Subject) -> None:
        started, previous = self._clock(), self._readings.get(subject, Reading())
        try:
            found = figures.read(self._client, subject)
            readings = {key: Reading(each, read_at=self._clock()) for key, each in found.items()}
        except Exception as error:  # Whatever is wrong with one bandit, the others are still read.
            if not isinstance(error, BetabucketError):
                log.exception("cannot show %s", subject.bandit)
            readings = {subject: replace(previous, error=str(error))}
        ended = self._clock()
        # A reading that waited for a server to come back says nothing of what one costs.
        was_away = set(self._health.values()) <= {Health.DOWN, Health.NOT_READY}
        cost = previous.cost if was_away or started < self._health_changed_at else ended - started
        for key, reading in readings.items():
            self._readings[key] = replace(reading, tried_at=ended, cost=cost)

    def _forget_unwatched(self) -> None:
        for view, asked_at in self._asked_at.copy().items():
            if asked_at < self._clock() - KEPT_FOR:
                del self._asked_at[view]
                if view is not _LIST:
                    self._readings.pop(view, None)
