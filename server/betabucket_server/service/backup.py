"""Copies bandits out of a live server, and puts the copies into a store."""

from collections.abc import Iterator, Sequence

from betabucket_server.journal.contract import Store, StoreError
from betabucket_server.model.errors import NotFound, quoted
from betabucket_server.model.format import codec
from betabucket_server.model.state import saving
from betabucket_server.service.backup_file import BackupFile, Copy, Heading
from betabucket_server.service.live import LiveBandit
from betabucket_server.service.registry import Registry, checked_name

_NAMES_LISTED = 10


def copies(registry: Registry, names: Sequence[str], from_memory: bool = False) -> Iterator[Copy]:
    """Copy the named bandits, or all. Memory holds one copy at a time."""
    loaded = [live.name for live in registry.loaded()]
    for name in dict.fromkeys(names) or (sorted(loaded) if from_memory else registry.store.names()):
        if not from_memory:
            registry.follow(name)
        try:
            live = registry.get(name)
        except NotFound:
            if names:
                raise
            continue  # It was deleted after it was listed.
        yield _copy(live)


def _copy(live: LiveBandit) -> Copy:
    sequence, state = live.copy_state()
    parts = list(state)
    payloads = (codec.encode(state.pop(part)) for part in parts)
    return Copy(Heading(live.name, sequence, parts), payloads)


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
            _restore_one(backup, name, store, replace)
        except StoreError as error:
            progress = f"{done} of {len(names)} bandits were restored; run it again with --replace"
            raise StoreError(f"restoring {quoted(name)} failed: {error}. {progress}") from error


def _restore_one(backup: BackupFile, name: str, store: Store, replace: bool) -> None:
    sequence, parts = backup.read(name)
    version = backup.version_of(name)
    if replace:
        store.replace(name, sequence, parts, version)
    elif store.create(name, sequence, parts, version) is None:
        raise StoreError("a client created it meanwhile")


def _listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - _NAMES_LISTED} more" if len(names) > _NAMES_LISTED else ""
    return (", ".join(map(quoted, names[:_NAMES_LISTED])) or "no bandits") + more
