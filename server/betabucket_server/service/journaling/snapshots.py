"""Copies a bandit's state while it is served, for a backup or to take the place of its journal."""

import threading

from betabucket_server.journal.contract import Journal, Position
from betabucket_server.model.state import saving
from betabucket_server.service.journaling.journaled import Journaled
from betabucket_server.service.journaling.progress import Progress


class Snapshots:
    def __init__(self, source: Journaled, journal: Journal) -> None:
        self._source, self._journal = source, journal
        self._saving = threading.Lock()

    def copy(self) -> saving.Capture:
        return self._capture(since=-1)[2]

    def notice(self) -> bool:
        """Allow for a snapshot that another replica has saved, and say whether one has."""
        since = self._journal.snapshot_sequence()
        self._journal.confirm(self._source.progress.position)
        with self._source.between_folds() as (_, progress):
            if newer := since > progress.saved_at:
                progress.note_snapshot(since)
        return newer

    def save(self) -> None:
        """Replace the journal so far with a snapshot."""
        with self._saving:
            since = self._journal.snapshot_sequence()
            if self._source.progress.position.sequence <= since:
                return
            progress, position, capture = self._capture(since)
            parts = dict(capture.encoded())
            self._journal.require_version(capture.version)
            if not self._journal.save(position, parts, since):
                return
            self._journal.confirm(position)  # Or a failover could bring back erased names.
            with self._source.between_folds():
                progress.snapshot_bytes = sum(len(part or b"") for part in parts.values())
                progress.note_snapshot(position.sequence)

    def _capture(self, since: int) -> tuple[Progress, Position, saving.Capture]:
        """Writes wait only for the first part of the copying."""
        with self._source.between_folds() as (bandit, progress):
            position, copying = progress.position, saving.Copying(bandit, since)
        return progress, position, copying.finish(self._source.state)
