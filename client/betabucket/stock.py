"""Selects for callers that cannot wait on one."""

from time import monotonic
from typing import Generic, Self, TypeVar

from betabucket._operations import select_one
from betabucket._operations.handle import Handle
from betabucket._prefetching.orders import Order, order_of
from betabucket._prefetching.refilling import Refiller
from betabucket._prefetching.served import ServedDecisions
from betabucket._transport import forks
from betabucket._transport.blocking import BlockingDriver
from betabucket._transport.outbox import CLOSED
from betabucket._transport.steps import Driver, Operation
from betabucket._wire import scalars
from betabucket._wire.contexts import Context
from betabucket._wire.name_lists import Names
from betabucket._wire.scalars import Duration, Key
from betabucket.decisions import Decision
from betabucket.errors import UsageError

DEFAULT_STOCK = 50_000
_LONGEST_MAX_AGE = 3600

Runner = TypeVar("Runner", bound=Driver)


class StockBase(Generic[Runner]):
    """What the stocks of both clients share: all but the waiting."""

    def __init__(
        self, bandit: Handle, driver: Runner, max_age: Duration, capacity: int, probabilities: bool
    ) -> None:
        seconds = scalars.seconds(max_age, "max_age")
        if not 0 < seconds <= _LONGEST_MAX_AGE:
            raise scalars.unfit("max_age", max_age, "a time above 0 and up to an hour")
        capacity = scalars.whole(capacity, "capacity", least=1)
        self._bandit, self._driver = bandit, driver
        self._served = ServedDecisions(bandit)
        self._refiller = Refiller(bandit, self._served, seconds, capacity, probabilities)
        self._misses = 0

    @property
    def misses(self) -> int:
        """How many selects made the ordinary call."""
        return self._misses

    @property
    def held(self) -> int:
        """How many decisions are in stock."""
        return sum(len(shelf.lot.decisions) for shelf in self._refiller.shelves.copy().values())

    def _select(
        self,
        context: Context,
        candidates: Names | None,
        exclude: Names | None,
        unit: Key | None,
        fallback: str | None,
        timeout: Duration | None,
    ) -> Decision | Operation[Decision]:
        """A decision from stock, or else the ordinary call for the driver to run."""
        forks.refuse_if_inherited()
        order = order_of(self._bandit.buckets, context, candidates, exclude)
        # Mistakes are to raise always, and not only on a miss.
        if fallback is not None:
            scalars.name(fallback, "fallback")
        if timeout is not None:
            scalars.time_allowed(timeout)
        personal = unit is not None and scalars.key(unit, "unit") and self._refiller.units_matter
        if not personal and (decision := self._take(order)):
            return decision
        return self._miss(order, context, unit, fallback, timeout, bool(personal))

    def _take(self, order: Order) -> Decision | None:
        refiller = self._refiller
        if (shelf := refiller.shelves.get(order)) is None:
            return None
        decisions, expires, low = shelf.lot
        if monotonic() >= expires:
            return None
        try:
            decision = decisions.pop() if refiller.cap.share == 1 else refiller.cap.take(decisions)
        except IndexError:
            return None
        if decision.id is not None and not self._served.put(decision):
            return None
        shelf.asked += 1
        if len(decisions) <= low and not refiller.wake.is_set():
            refiller.wake.set()
        return decision

    def _miss(
        self,
        order: Order,
        context: Context,
        unit: Key | None,
        fallback: str | None,
        timeout: Duration | None,
        personal: bool,
    ) -> Operation[Decision]:
        if self._served.closed:
            raise UsageError(CLOSED)
        self._misses += 1
        _, choice = order  # The caller's own lists may be iterators, and spent.
        decision = yield from select_one.select(
            self._bandit,
            context,
            candidates=choice.candidates,
            exclude=choice.exclude,
            unit=unit,
            probabilities=self._refiller.probabilities,
            fallback=fallback,
            timeout=timeout,
        )
        # Requests with units are worth a fetch only to hear whether units still matter.
        if not decision.fell_back and not (personal and self._refiller.terms_are_current):
            self._refiller.note_miss(order)
        return decision

    def _close(self) -> None:
        self._served.close()
        if not forks.inherited:
            self._refiller.wake.set()


class Stock(StockBase[BlockingDriver]):
    """Decisions that a thread fetches ahead for the contexts in demand. Thread-safe."""

    def select(
        self,
        context: Context = None,
        *,
        candidates: Names | None = None,
        exclude: Names | None = None,
        unit: Key | None = None,
        fallback: str | None = None,
        timeout: Duration | None = None,
    ) -> Decision:
        """As `Bandit.select`, which it calls if no decision is in stock."""
        found = self._select(context, candidates, exclude, unit, fallback, timeout)
        return found if isinstance(found, Decision) else self._driver.run(found)

    def flush(self, timeout: Duration | None = None) -> None:
        """Wait until the server knows of every decision served so far."""
        self._served.wait(timeout)

    def close(self) -> None:
        """Flush, and drop the rest of the stock. Closing the client, or exiting, does too."""
        self._close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
