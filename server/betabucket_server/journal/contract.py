"""What the service needs of a store. One suite of tests holds every store to it."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol

# The newest format that this release reads. A journal is kept at the lowest version that can
# express what it holds, so that earlier releases can share it for as long as possible.
FORMAT_VERSION = 2
HOLD_SECONDS = 10


class StoreError(Exception):
    """The store cannot be used. The message says why, and what to do."""


class StoreUnavailable(StoreError):
    """The store failed or did not answer. A write may or may not have happened."""


class Unreplicated(StoreUnavailable):
    """The store's replicas may lack what was written or read, so a failover could undo it."""


class Corrupt(StoreError):
    """Stored bytes are damaged or missing."""


class Diverged(StoreError):
    """A snapshot replaced the reader's entry, or a failover undid it. It must load again."""


class RolledBack(Diverged):
    """The store has gone back to before the reader's entry, whose state may be the last copy."""


class Deleted(StoreError):
    """The journal was deleted. Its name may since have been given to another."""


class Missing(Deleted):
    """The journal is gone though nobody deleted it. A reader's state may be the last copy."""


class TooNew(StoreError):
    """A later release has written something that this one cannot read."""


class OlderServers(StoreError):
    """A format version was refused, since servers that cannot read it may be running."""


class Position(NamedTuple):
    """A place in a journal: just after the entry numbered `sequence`."""

    sequence: int
    # Tells an entry from one of the same sequence that a failover undid.
    mark: int


class Entry(NamedTuple):
    position: Position
    payload: bytes


class Snapshot(NamedTuple):
    """Named parts that together stand for every entry up to `position`."""

    position: Position
    parts: dict[str, bytes]


class Journal(Protocol):
    """A snapshot, and the consecutively numbered entries after it. Safe to share among threads."""

    shared: bool  # whether other processes may write to it

    def load(self) -> Snapshot:
        """Return the latest snapshot, whole. A journal always has one."""

    def read(self, after: Position) -> list[Entry]:
        """Return the next entries, a bounded number of bytes of them. Empty means the end."""

    def confirm(self, position: Position) -> None:
        """Return once no failover can undo this position, or the snapshot that the store has now.

        What is merely read or saved may not have reached the store's replicas yet.
        """

    def hold(self) -> None:
        """Say that the caller has data that the store lost, so that nobody builds on what is left.

        For `HOLD_SECONDS`, or until a delete or a restore, appends under this name are unavailable,
        and so is opening it if it has no journal. Calling it often costs nothing.
        """

    def append(self, after: Position, payloads: Sequence[bytes]) -> list[Entry]:
        """Add the payloads at the end, all or none, and return once they are durable and confirmed.

        The result is every entry past `after`: first those that the caller has not seen (another
        writer's, or its own from a call that failed), then these. `Diverged` and `Deleted` mean
        that nothing was written.
        """

    def require_version(self, version: int) -> None:
        """Raise the journal's format version, durably, before bytes that need it are written.

        It does no I/O if the version is known to be that high. From then on a release that does not
        read this version can neither read nor write the journal, even if it has it open.
        `OlderServers` means that such a server is connected, and that nothing was changed.
        """

    def last_sequence(self) -> int:
        """Return the sequence that the journal ends at."""

    def snapshot_sequence(self) -> int:
        """Return the sequence that the latest snapshot stands at."""

    def save(self, position: Position, parts: Mapping[str, bytes | None], since: int) -> bool:
        """Replace the snapshot, atomically, and drop the entries that it stands for.

        `None` keeps a part that has not changed after the sequence `since`, and a part that is
        not named is dropped. Returns False, having changed nothing, unless the stored snapshot
        stands at `since` or later and before `position`, and has every part to be kept.
        """


class Store(Protocol):
    """Journals by name. Safe to share among threads."""

    clock_is_given: bool  # by a test, which moves it and wants every reading believed

    def now(self) -> float:
        """Return the time that all users of the store agree on. It does no I/O."""

    def names(self) -> list[str]:
        """Return the journals' names, in order."""

    def open(self, name: str) -> Journal | None:
        """Return the journal that has this name now."""

    def create(
        self,
        name: str,
        sequence: int,
        parts: Mapping[str, bytes],
        version: int = 1,
        restoring: bool = False,
    ) -> Journal | None:
        """Start a journal from a snapshot at `sequence`, durably. None if the name is taken.

        `version` is the format version that the parts need, as in `Journal.require_version`.
        With `restoring`, a journal of this name that was `Missing` is from now on just `Deleted`.
        """

    def replace(
        self, name: str, sequence: int, parts: Mapping[str, bytes], version: int = 1
    ) -> None:
        """Delete any journal of this name and create another, both or neither."""

    def delete(self, name: str) -> bool:
        """Erase a journal, durably. False if there was none."""

    def changes(self, timeout: float) -> set[str]:
        """Wait up to `timeout` for journals that another process created, wrote to or deleted.

        It may name some that did not change, and names each that did within seconds. Only one
        thread may call it.
        """

    def close(self) -> None:
        """Release the store, and end any wait in `changes`."""
