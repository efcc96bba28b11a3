"""What a store's errors mean for a bandit that is being served from it."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from betabucket_server.journal import contract
from betabucket_server.journal.contract import Position, StoreUnavailable
from betabucket_server.model.errors import Unreadable
from betabucket_server.service.journaling.progress import Progress

log = logging.getLogger(__name__)


class StoreTroubles:
    progress: Progress

    def __init__(self, name: str, shared: bool) -> None:
        self.name = name
        self.store_down = False  # from a failed call on the store until a write succeeds
        self.deleted = False
        self.stopped: contract.StoreError | None = None  # why it can no longer follow its journal
        self.lost: StoreUnavailable | None = None  # why memory holds what the store no longer does
        self.shared = shared

    @property
    def _position(self) -> Position:
        return self.progress.position

    @contextmanager
    def _using_store(self) -> Iterator[None]:
        """To go on past an entry that cannot be read would be to differ from the other replicas."""
        if self.stopped is not None:
            raise self.stopped.with_traceback(None)
        try:
            yield
        except StoreUnavailable:
            self.store_down = True
            raise
        except contract.Deleted:
            self.deleted = True
            raise
        except Unreadable as error:
            text = f"this server cannot read bandit {self.name!r}: {error}; upgrade betabucket"
            self.stopped = contract.TooNew(text)
            raise self.stopped from error
        except (contract.TooNew, contract.Corrupt) as error:
            if self.shared:  # With no replicas, what is in memory is still right.
                self.stopped = error
            raise

    @contextmanager
    def _following(self) -> Iterator[None]:
        """Use the store, and keep the state if the store turns out to have lost it."""
        with self._using_store():
            try:
                yield
            except (contract.Missing, contract.RolledBack, contract.Corrupt) as error:
                # Its creation may be what was undone, having never been acknowledged.
                nothing_to_keep = not (self.progress.confirmed or self._position.sequence)
                if self.stopped or not self.shared or nothing_to_keep:
                    raise
                if self.lost is None:
                    self.lost = StoreUnavailable(
                        f"the store has lost data of bandit {self.name!r} ({error}). This server "
                        f"holds it up to entry {self._position.sequence}, so keep it running: "
                        "back the bandit up, then restore it with --replace"
                    )
                    log.error("%s", self.lost)
                raise self.lost.with_traceback(None) from None
