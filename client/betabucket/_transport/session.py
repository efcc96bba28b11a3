"""All that the operations of one client share."""

from collections.abc import Callable, Hashable, Iterable
from functools import partial
from typing import Any, NoReturn
from weakref import WeakSet

from betabucket._transport.blocking import BlockingDriver
from betabucket._transport.calls import Caller, Replicas
from betabucket._transport.merging import Answer, Answers, Merger, Question
from betabucket._transport.outbox import Outbox, close_all
from betabucket._transport.steps import Driver, Operation
from betabucket._transport.withdrawals import Withdrawals
from betabucket._wire import scalars
from betabucket.decisions import Decision
from betabucket.errors import UsageError

# A timeout that suits one select is too short for sending a full buffer.
_LEAST_BACKGROUND_TIMEOUT = 2.0


class Session(Caller):
    """Work in the background runs on threads in both clients, so that it outlives an event loop."""

    def __init__(
        self,
        addresses: str | Iterable[str],
        timeout: scalars.Duration,
        driver: Driver,
        background_driver: BlockingDriver,
    ) -> None:
        super().__init__(Replicas(addresses), scalars.time_allowed(timeout))
        self.background = Caller(self.replicas, max(self.timeout, _LEAST_BACKGROUND_TIMEOUT))
        self.background_driver = background_driver
        self.withdrawals = Withdrawals(self.background, background_driver)
        self.buffers: WeakSet[Outbox[Any]] = WeakSet()
        # By bandit, what stocks have served, where rewards wait for it to be reported.
        self.unreported: dict[str, WeakSet[Outbox[Decision]]] = {}
        self.driver = driver
        self._mergers: dict[Hashable, Merger[Any, Any]] = {}

    def __reduce__(self) -> NoReturn:
        """Every client, bandit and buffer holds a session, so no pickle can carry their token."""
        raise UsageError(
            "a client, a bandit or a buffer cannot be pickled, or so passed to another process. "
            "Pass the address and the bandit's name, and call Client(address).bandit(name) there, "
            "once for each worker"
        )

    def merger(
        self,
        kind: Hashable,
        alone: Callable[["Session", Question, float], Operation[Answer]],
        together: Callable[["Session", list[Question], float], Operation[Answers[Answer]]],
    ) -> Merger[Question, Answer]:
        """The merger for calls of one kind: those that can be rows of the same batch."""
        return self._mergers.get(kind) or self._mergers.setdefault(
            kind, Merger(self.driver, partial(alone, self), partial(together, self), self.no_answer)
        )

    def allowed(self, timeout: scalars.Duration | None) -> float:
        return self.timeout if timeout is None else scalars.time_allowed(timeout)

    def close(self) -> None:
        close_all(self.buffers)
        self.withdrawals.close()
        self.background_driver.close()
