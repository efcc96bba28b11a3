"""Makes a bandit's state from its snapshot and the entries that follow."""

from collections.abc import Iterator
from contextlib import nullcontext, suppress
from itertools import chain
from typing import Any

from betabucket_server.journal import contract
from betabucket_server.journal.contract import Diverged, Entry, Journal, Snapshot, StoreUnavailable
from betabucket_server.journal.integrity import damaged
from betabucket_server.model.errors import Refusal, Unreadable
from betabucket_server.model.format import codec, events
from betabucket_server.model.state import saving
from betabucket_server.model.state.bandit import Bandit
from betabucket_server.service.journaling.progress import Progress

_LOAD_ATTEMPTS = 5


class Unreplayable(contract.Corrupt):
    """The store's bytes are sound, but folding them fails."""


def load(name: str, journal: Journal, first: bool) -> tuple[Bandit, Progress]:
    tried = set()
    for _ in range(_LOAD_ATTEMPTS):
        snapshot = journal.load()
        progress = Progress(snapshot)
        try:
            bandit = _read_state(name, journal, snapshot, progress)
            # A server that starts while the store lacks a replica must still select.
            with suppress(contract.Unreplicated) if first else nullcontext():
                journal.confirm(progress.position)
                progress.confirmed = True
            return bandit, progress
        except Diverged:  # Another replica trimmed what follows this snapshot.
            tried.add(progress.position)
    if len(tried) == 1:
        raise damaged(f"what follows the snapshot of {name!r}")
    raise StoreUnavailable(f"the journal of {name} is trimmed faster than it loads")


def _read_state(name: str, journal: Journal, snapshot: Snapshot, progress: Progress) -> Bandit:
    try:
        bandit = saving.load(snapshot.parts)
        for entry in chain.from_iterable(unread(journal, progress)):
            apply(bandit, progress, entry, codec.decode_event(entry.payload))
    except (contract.StoreError, Unreadable, MemoryError):
        raise
    except Exception as error:
        raise Unreplayable(f"the journal of {name!r} cannot be replayed") from error
    return bandit


def unread(journal: Journal, progress: Progress) -> Iterator[list[Entry]]:
    """Yield the entries up to the present end, which others may move faster than it is read."""
    end = None
    while end is None or progress.position.sequence < end:
        if not (entries := journal.read(progress.position)):
            return
        yield entries
        end = end or journal.last_sequence()


def apply(bandit: Bandit, progress: Progress, entry: Entry, event: events.Event) -> Any:
    progress.advance(entry, event)
    try:
        return bandit.apply(event)
    except Refusal as refusal:
        return refusal
