"""How far a bandit's state has come in its journal, and how much of that no snapshot covers."""

from betabucket_server.journal.contract import Entry, Position, Snapshot
from betabucket_server.model.format import events

ENTRY_OVERHEAD = 2500  # bytes: about what an entry costs, on disk and to replay, however small


class Progress:
    def __init__(self, snapshot: Snapshot) -> None:
        self.position: Position = snapshot.position
        self.confirmed = False  # whether the position is known to be safe from a failover
        self.snapshot_bytes = sum(map(len, snapshot.parts.values()))
        self.backlog = self.backlog_entries = 0  # since the last snapshot
        self.saved_at, self.erased_at = snapshot.position.sequence, 0

    def advance(self, entry: Entry, event: events.Event) -> None:
        self.position = entry.position
        self.backlog += len(entry.payload) + ENTRY_OVERHEAD
        self.backlog_entries += 1
        if isinstance(event, events.SegmentsForgotten):
            self.erased_at = entry.position.sequence

    def note_snapshot(self, sequence: int) -> None:
        left = max(self.position.sequence - sequence, 0)
        self.backlog = self.backlog * left // max(self.backlog_entries, 1)
        self.backlog_entries, self.saved_at = left, sequence
