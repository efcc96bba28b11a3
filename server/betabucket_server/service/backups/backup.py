"""Copies bandits out of a live server, and puts the copies into a store."""

from collections.abc import Iterable, Iterator, Sequence

from betabucket_server.journal.contract import Store, StoreError, StoreUnavailable
from betabucket_server.model.errors import NotFound, quoted
from betabucket_server.model.state import saving
from betabucket_server.service.backups import backup_file
from betabucket_server.service.backups.backup_file import BackupFile, Copy, Heading
from betabucket_server.service.live import LiveBandit
from betabucket_server.service.registry import Registry, checked_name

_NAMES_LISTED = 10


def chunks(registry: Registry, names: Sequence[str], from_memory: bool = False) -> Iterator[bytes]:
    """Return a backup file of the named bandits, or all. Memory holds one copy at a time."""
    held = {live.name: live for live in registry.in_memory()} if from_memory else {}

    def current(wanted: Iterable[str]) -> Iterator[LiveBandit]:
        for name in wanted:
            try:
                if not from_memory:
                    registry.follow(name)
            except StoreUnavailable:
                if name not in registry.lost():
                    raise
            try:
                yield held.get(name) or registry.get(name)
            except NotFound:
                if names:  # Or else it was deleted after it was listed.
                    raise

    wanted = list(dict.fromkeys(names))
    if not wanted:  # Those in memory too, since the store may have lost some.
        stored = [] if from_memory else registry.store.names()
        wanted = sorted({*stored, *(live.name for live in registry.in_memory())})
    version = max((live.describe().format_version for live in current(wanted)), default=1)
    return backup_file.chunks(map(_copy, current(wanted)), version)


def _copy(live: LiveBandit) -> Copy:
    capture = live.copy_state()
    heading = Heading(live.name, capture.sequence, list(capture.parts), capture.version)
    return Copy(heading, (payload for _, payload in capture.encoded()))


def check(backup: BackupFile, names: Sequence[str]) -> list[str]:
    """Return the named bandits, or all, having made sure that a server could load each."""
    if missing := [name for name in names if name not in backup.names]:
        raise StoreError(f"{backup.label} lacks {_listed(missing)}; it has {_listed(backup.names)}")
    chosen = list(dict.fromkeys(names)) or backup.names
    for name in chosen:
        sequence, parts = backup.read(name)
        try:
            checked_name(name)
            sound = saving.load(parts).now.sequence == sequence
        except Exception as error:  # whatever the model makes of bytes that are not its own
            raise backup.damaged() from error
        if not sound:
            raise backup.damaged()
    return chosen


def restore(backup: BackupFile, names: Sequence[str], store: Store, replace: bool = False) -> None:
    """Put bandits that passed `check` into the store, each whole or not at all."""
    if not replace and (taken := sorted(set(names).intersection(store.names()))):
        raise StoreError(
            f"the store already has {_listed(taken)}, so nothing was restored; "
            "overwrite with --replace, or choose others with --bandit"
        )
    for done, name in enumerate(names):
        try:
            stored = name, *backup.read(name), backup.version_of(name)
            if replace:
                store.replace(*stored)
            elif store.create(*stored, restoring=True) is None:
                raise StoreError("a client created it meanwhile")
        except StoreError as error:
            progress = f"{done} of {len(names)} bandits were restored; run it again with --replace"
            raise StoreError(f"restoring {quoted(name)} failed: {error}. {progress}") from error


def _listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - _NAMES_LISTED} more" if len(names) > _NAMES_LISTED else ""
    return (", ".join(map(quoted, names[:_NAMES_LISTED])) or "no bandits") + more
