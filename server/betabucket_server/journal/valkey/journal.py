"""A journal in Valkey: a stream of entries, a hash of snapshot pieces, and a hash of state.

An entry's mark is random, so an entry that took its sequence after a failover is told from it.
"""

import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from betabucket_server.journal.contract import (
    Deleted,
    Entry,
    Position,
    RolledBack,
    Snapshot,
    StoreUnavailable,
    TooNew,
)
from betabucket_server.journal.integrity import (
    check_format,
    checksum,
    damaged,
    diverged,
    random_id,
    verified,
)
from betabucket_server.journal.manifest import Manifest, NewPiece, in_steps, plan_snapshot
from betabucket_server.journal.valkey import scripts
from betabucket_server.journal.valkey.keys import Keys
from betabucket_server.journal.valkey.node import Argument
from betabucket_server.journal.valkey.peers import Peers
from betabucket_server.journal.valkey.presence import Presence, held_elsewhere

# How often a load or a save starts again because another replica replaced the snapshot.
_ATTEMPTS = 20


def id_and_version(name: str, stored_id: bytes | None, version: bytes | None) -> tuple[bytes, int]:
    """Return a journal's id and format version, given those two fields of its state."""
    if not (stored_id and version and version.isdigit()):
        raise damaged(f"the state of {name!r}")
    check_format(f"the journal {name!r}", int(version))
    return _without_version(stored_id), int(version)


def _without_version(stored_id: bytes | None) -> bytes:
    """From format version 2 on the id is stored as `ID/VERSION`. prelude.py says why."""
    return (stored_id or b"").partition(b"/")[0]


class ValkeyJournal:
    shared = True

    def __init__(
        self, keys: Keys, peers: Peers, journal_id: bytes, version: int, slack: float
    ) -> None:
        self._keys = keys
        self._name = keys.name
        self._peers = peers
        self._presence = Presence(keys, peers)
        self._id = journal_id
        self._version = version  # The stored one is at least this, and may have been raised since.
        self._slack = slack

    def load(self) -> Snapshot:
        fetched: dict[int, bytes] = {}
        manifest, revision = self._manifest()
        for _ in range(_ATTEMPTS):
            lacking = [piece for piece in manifest.pieces() if piece.id not in fetched]
            for step in in_steps(lacking, lambda piece: piece.size):
                fetched |= self._keys.pieces([piece.id for piece in step])
            if all(piece.id in fetched for piece in lacking):
                return manifest.assemble(fetched)
            # Another server may have saved a snapshot meanwhile. Pieces never change, so those
            # that it kept need no second fetch.
            tried = revision
            manifest, revision = self._manifest()
            if revision == tried:
                raise damaged(f"the snapshot of {self._name!r}")
        raise self._contended()

    def read(self, after: Position) -> list[Entry]:
        _, *values = self._run_from(after, scripts.READ)
        return self._entries(values)

    def confirm(self, position: Position) -> None:
        self._run_from(position, scripts.CONFIRM)

    def hold(self) -> None:
        self._presence.hold()

    def append(self, after: Position, payloads: Sequence[bytes]) -> list[Entry]:
        marked = list(enumerate(payloads, random_id()))
        arguments: list[Argument] = []
        for mark, payload in marked:
            arguments += (mark, checksum(payload, mark), payload)
        entries: list[Entry] = []
        status = b"more"
        while status == b"more":
            status, *values = self._run_from(after, scripts.APPEND, *arguments)
            entries += self._entries(values)
            after = entries[-1].position if entries else after
        return entries + [
            Entry(Position(sequence, mark), payload)
            for sequence, (mark, payload) in enumerate(marked, after.sequence + 1)
        ]

    def require_version(self, version: int) -> None:
        if version <= self._version:
            return
        if version > int(self._state("format")[0]):
            self._peers.require_all_read(self._name, version)
            self._run(scripts.RAISE_VERSION, version=version)
        self._version = max(version, self._version)

    def last_sequence(self) -> int:
        return int(self._state("head")[0])

    def snapshot_sequence(self) -> int:
        return int(self._state("snapshot")[0])

    def save(self, position: Position, parts: Mapping[str, bytes | None], since: int) -> bool:
        for _ in range(_ATTEMPTS):
            stored, revision = self._manifest()
            if not stored.may_be_replaced_by(position, parts, since):
                return False
            manifest, steps = plan_snapshot(self._name, position, parts, stored.parts)
            if self._upload(steps, revision) and self._put_manifest(
                scripts.SAVE, manifest, revision, str(self._slack)
            ):
                with suppress(Deleted, TooNew):  # The snapshot was saved all the same.
                    self.trim()
                return True
            if self._state("revision") == [revision]:
                # No other server saved meanwhile, so it failed because a piece to be kept is gone.
                return False
        raise self._contended()

    def create(
        self, sequence: int, parts: Mapping[str, bytes], replace: bool, restoring: bool
    ) -> bool:
        for _ in range(_ATTEMPTS):
            stored_id, stored_revision = self._keys.state("id", "revision")
            current_id, revision = _without_version(stored_id), stored_revision or b""
            if current_id == self._id or (current_id and not replace):
                return current_id == self._id
            self._peers.require_all_read(self._name, self._version)
            manifest, steps = plan_snapshot(self._name, Position(sequence, random_id()), parts, {})
            if self._upload(steps, revision) and self._put_manifest(
                scripts.CREATE, manifest, current_id, int(restoring)
            ):
                return True
        raise self._contended()

    def trim(self) -> None:
        self._run(scripts.TRIM, str(self._slack))

    def _upload(self, steps: Iterable[list[NewPiece]], revision: bytes) -> bool:
        for step in steps:
            fields: list[Argument] = [value for piece in step for value in piece]
            if self._run(scripts.UPLOAD, revision, *fields) != [b"ok"]:
                return False
        return True

    def _put_manifest(
        self, script: scripts.Script, manifest: Manifest, *arguments: Argument
    ) -> bool:
        ids = (piece.id for piece in manifest.pieces())
        arguments = (manifest.encode(), random_id(), *arguments, *ids)
        return self._run_from(manifest.position, script, *arguments) == [b"ok"]

    def _run(self, script: scripts.Script, *arguments: Argument, version: int = 1) -> list[Any]:
        asked_at = time.monotonic()
        reply = self._keys.run(script, self._id, max(version, self._version), *arguments)
        match reply:
            case [b"deleted"]:
                raise self._presence.why_gone()
            case [b"too new", stored_version]:
                check_format(f"the journal {self._name!r}", stored_version)
        self._presence.seen(asked_at)
        return reply

    def _run_from(
        self, position: Position, script: scripts.Script, *arguments: Argument
    ) -> list[Any]:
        reply = self._run(script, *position, *arguments)
        match reply[0]:
            case b"rolled back" if not self._keys.accepts_failover_loss:
                self._keys.require_primary()
                raise RolledBack(
                    f"{self._name!r} has gone back to before entry {position.sequence}"
                )
            case b"rolled back" | b"trimmed":
                raise diverged(self._name, position)
            case b"held":
                raise held_elsewhere(self._name)
            case b"corrupt":
                raise damaged(f"the snapshot or an entry of {self._name!r}")
        return reply

    def _entries(self, values: list[bytes]) -> list[Entry]:
        entries = []
        for entry_id, crc, data in zip(values[::3], values[1::3], values[2::3], strict=True):
            position = Position(*map(int, entry_id.split(b"-")))
            what = f"entry {position.sequence} of {self._name!r}"
            expected = int(crc) if crc.isdigit() else None
            entries.append(Entry(position, verified(what, data, expected, position.mark)))
        return entries

    def _manifest(self) -> tuple[Manifest, bytes]:
        stored, revision = self._state("manifest", "revision")
        return Manifest.decode(self._name, stored), revision

    def _state(self, *fields: str) -> list[bytes]:
        stored_id, version, *values = self._keys.state("id", "format", *fields)
        if _without_version(stored_id) != self._id:
            raise self._presence.why_gone()
        id_and_version(self._name, stored_id, version)
        present = [value for value in values if value is not None]
        if len(present) < len(fields):
            raise damaged(f"the state of {self._name!r}")
        return present

    def _contended(self) -> StoreUnavailable:
        return StoreUnavailable(f"other servers keep replacing the snapshot of {self._name!r}")
