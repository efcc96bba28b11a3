"""A primary and its replicas: nothing is acknowledged that a failover could undo.

Any replica may be the one that is promoted, so all of them must hold a write. A replica that is
being promoted has left its primary, which is why counting those that are connected is not enough:
the count is also at least what the Sentinels or the Cluster list as fit for promotion, and at least
one wherever there has ever been one. That last fact is a key, so it outlives restarts of ours, and
a promoted replica has it too.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from betabucket_server.journal.contract import Unreplicated
from betabucket_server.journal.valkey.node import TIMEOUT_SECONDS, Command, Node, Refused, Send

# Less than a call's timeout, so that a silent replica is not taken for a silent primary.
_WAIT_MILLISECONDS = round(800 * TIMEOUT_SECONDS)
_ROLE = ("ROLE",)


class _Offsets(NamedTuple):
    """How many bytes of the replication stream each server is known to have."""

    primary: int
    replicas: list[int]

    def replicas_at(self, offset: int) -> int:
        return sum(each >= offset for each in self.replicas)


class Primary:
    """Each way to send commands returns the reply to the last of them."""

    def __init__(self, node: Node, had_replicas: bool, accept_loss: bool) -> None:
        self.node = node
        self.had_replicas = had_replicas
        self.marker: str | None = None  # the key that says so, which must be in one of its slots
        self.promotable = 0
        self._accept_loss = accept_loss
        # Until the replicas are seen at this offset, calls fail at once, and write nothing.
        self._awaited: int | None = 0

    def run(self, commands: Sequence[Command]) -> Any:
        return self.node.call_many(commands)[-1]

    def write(self, commands: Sequence[Command]) -> Any:
        """Return once the replicas hold what the commands wrote, and so all that came before."""
        return self._replicated(commands, reading=False)

    def confirm(self, commands: Sequence[Command]) -> Any:
        """Return once the replicas hold all that the commands could read."""
        return self._replicated(commands, reading=True)

    def inspect(self) -> None:
        """Notice replicas that came or went while nothing was written."""
        if self._accept_loss:
            return
        with self.node.connected() as send:
            offsets = self._look(send)
            if offsets.replicas and not self.had_replicas:
                self._mark(send)
        if self.had_replicas and not offsets.replicas:
            self.node.reconnect()  # They may have left for a new primary, and its name with them.

    def _replicated(self, commands: Sequence[Command], reading: bool) -> Any:
        if self._accept_loss:
            return self.run(commands)
        with self.node.connected() as send:  # WAIT covers only its own connection's writes.
            if (awaited := self._awaited) is not None:
                offsets = self._look(send)
                awaited = min(awaited, offsets.primary)  # Offsets start again when it restarts.
                self._require(offsets.replicas_at(awaited), self._needed(offsets), awaited)
                self._awaited = None
            *_, reply, role = send([*commands, _ROLE])
            offsets = self._offsets(role)
            if offsets.replicas and not self.had_replicas:
                self._mark(send)
            holding, needed = offsets.replicas_at(offsets.primary), self._needed(offsets)
            if holding < needed <= len(offsets.replicas):
                if reading:  # WAIT needs a write to wait for.
                    self._mark(send)
                with self._apart_from_the_call():
                    (holding,) = send([("WAIT", needed, _WAIT_MILLISECONDS)])
            self._require(holding, needed, offsets.primary)
        return reply

    def _needed(self, offsets: _Offsets) -> int:
        """The router may lower `promotable` at any moment, so it alone cannot be gone by."""
        return max(self.promotable, len(offsets.replicas), int(self.had_replicas))

    def _require(self, holding: int, needed: int, offset: int) -> None:
        if holding < needed:
            self._awaited = offset
            raise Unreplicated(
                f"Valkey at {self.node.address} has {holding} of {needed} replicas in step, so a "
                "failover could undo a write. Bring them back; or if the last is gone for good, "
                f"DEL {self.marker}; or accept the risk with --accept-failover-loss"
            )

    def _look(self, send: Send) -> _Offsets:
        offsets = self._offsets(send([_ROLE])[0])
        if self.marker:
            with self._apart_from_the_call():
                self.had_replicas = send([("EXISTS", self.marker)]) == [1]
        return offsets

    def _mark(self, send: Send) -> None:
        if self.marker is None:
            raise Unreplicated(f"Valkey at {self.node.address} is not yet known to hold any slot")
        with self._apart_from_the_call():
            send([("SET", self.marker, 1)])
        self.had_replicas = True

    def _offsets(self, role: list[Any]) -> _Offsets:
        self.node.require_primary(role[0])
        _, offset, replicas = role
        self.promotable = max(self.promotable, len(replicas))
        return _Offsets(offset, [int(offset) for _host, _port, offset in replicas])

    @contextmanager
    def _apart_from_the_call(self) -> Iterator[None]:
        """A redirection here must not be taken for the call's own, which would then run twice."""
        try:
            with self.node.explaining_errors():
                yield
        except Refused as refusal:
            raise Unreplicated(f"the replicas cannot be waited for: {refusal}") from None
