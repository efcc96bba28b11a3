"""Keeps each kind of call from holding up the others, and idle calls from holding up any.

A call has a place in its lane, and a thread, from its headers on. It needs a turn only to work. So
one that waits for its peer, to send a request or to read a reply, holds nothing that is scarce,
and it is cancelled if what it does hold is wanted.
"""

import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from queue import SimpleQueue
from time import monotonic, sleep
from typing import Any, Literal, Protocol

from betabucket_server.rpc.turns import Turns
from betabucket_server.service.journaling.arrears import after_reply

MAX_CALLS = 256
MOST_THREADS = 512  # in a lane. With more places than this, the rest wait for a thread.
HEALTH_CALLS = 10_000  # Room for every client to come back at once after a restart.
HELD_BYTES = 128 * 2**20  # in a lane: of requests that wait for a long turn, and of unread replies
SWEEP_INTERVAL = 0.1
_LONGEST_REST, _MOST_RESTS = 0.004, 10  # seconds, and how many of them, between two long calls
READING_PATIENCE = 2.0  # seconds: how long a reply may lie unread, once its memory is wanted

LaneName = Literal["select", "update", "analysis", "backup", "other", "reflection", "health"]
Job = tuple[Callable[..., Any], tuple[Any, ...]]  # It must not raise.

_UNTRACKED: Future[Any] = Future()  # for a call whose end nobody needs to hear of
_UNTRACKED.set_result(None)


class Occupant(Protocol):
    """What a lane needs of a call."""

    size: int  # the bytes of its request, or later of its reply

    def has_ended(self) -> bool: ...

    def cancel(self) -> None: ...


@dataclass(frozen=True)
class Sizes:
    """Long work has few turns: all that runs at once shares the GIL and the bandits' locks."""

    short_turns: int  # With none, every call is long.
    long_turns: int  # One connection may have half of them.
    capacity: int
    patience: float = 0.02  # seconds that a call may wait for its peer, once its place is wanted


class Lane(ThreadPoolExecutor):
    def __init__(self, name: str, sizes: Sizes) -> None:
        self.capacity, self._patience = sizes.capacity, sizes.patience
        self._thread_count = min(sizes.capacity, MOST_THREADS)
        super().__init__(self._thread_count, thread_name_prefix=name)
        # A pool's idle threads take turns, each with cold processor caches. So a call that comes
        # alone goes to a thread that is kept for that, with none of a pool's bookkeeping.
        self._lone_calls: SimpleQueue[Job | None] = SimpleQueue()
        self._alone = threading.Thread(target=self._run_alone, name=f"{name}-alone", daemon=True)
        self.short: Turns[Occupant] = Turns(sizes.short_turns)
        self.long: Turns[Occupant] = Turns(sizes.long_turns, sizes.long_turns // 2)
        self.long_arrivals = 0
        self.calls: list[None] = []  # A counter that needs no lock: append and pop are atomic.
        self.idle: dict[Occupant, float] = {}  # since when each has waited for its peer, in order

    def start(self) -> None:
        self._alone.start()

    def is_full(self) -> bool:
        return len(self.calls) >= self.capacity and not self._idle_for(self._patience)

    def long_queue_is_full(self, size: int) -> bool:
        """Half of the threads are kept for short calls."""
        waiting = list(self.long.waiting)
        held = size + sum(call.size for call in waiting)
        return len(waiting) >= self._thread_count / 2 or held > HELD_BYTES

    def rest_while_calls_arrive(self, worked: float) -> None:
        """For a call that has had a long turn for so many seconds, before it hands it on.

        One thread takes in all calls, in order, and needs the GIL often. Long calls back to back
        would slow it so that a burst of them queued there, ahead of short ones, and not here.
        """
        for _ in range(_MOST_RESTS):
            arrivals = self.long_arrivals
            sleep(min(worked / 2, _LONGEST_REST))
            if self.long_arrivals == arrivals:
                return

    def submit(self, work: Callable[..., Any], /, *arguments: Any, **_: Any) -> Future[Any]:
        self.calls.append(None)
        if len(self.calls) == 1:
            self._lone_calls.put((work, arguments))
            return _UNTRACKED
        self._make_room()
        return super().submit(self._run, work, arguments)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        self._lone_calls.put(None)
        if wait:
            self._alone.join()
        super().shutdown(wait, cancel_futures=cancel_futures)

    def sweep(self) -> None:
        """Be rid of the calls that have ended while they wait, and the idle ones in others' way."""
        self._make_room()
        for turns in (self.short, self.long):
            for call in list(turns.waiting):
                if call.has_ended():
                    turns.leave(call)
            if wanted := len(turns.waiting):
                holding = [call for call in self._idle_for(self._patience) if call in turns.holders]
                self._cancel(holding[:wanted])
        # The largest is not counted, so that one reply of any size may take its time.
        if sum(sorted(call.size for call in list(self.idle))[:-1]) > HELD_BYTES:
            self._cancel(call for call in self._idle_for(READING_PATIENCE) if call.size)

    def _make_room(self) -> None:
        if (excess := len(self.calls) - self._thread_count) > 0:
            self._cancel(self._idle_for(self._patience)[:excess])

    def _idle_for(self, seconds: float) -> list[Occupant]:
        latest = monotonic() - seconds
        return [call for call, since in self.idle.copy().items() if since <= latest]

    def _cancel(self, calls: Iterable[Occupant]) -> None:
        for call in calls:
            if self.idle.pop(call, None) is not None:
                call.cancel()

    def _run_alone(self) -> None:
        while job := self._lone_calls.get():
            self._run(*job)
            del job  # or an idle thread would hold on to the last request

    def _run(self, work: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
        after_reply.owed = []
        try:
            return work(*arguments)
        finally:
            self.calls.pop()
            after_reply.settle()


Lanes = dict[LaneName, Lane]


def open_lanes(capacity: int) -> Lanes:
    sizes: dict[LaneName, Sizes] = {
        "select": Sizes(32, 4, capacity),
        "update": Sizes(32, 8, capacity),
        "other": Sizes(16, 4, capacity),
        "analysis": Sizes(0, 4, capacity),
        # A backup keeps its turn while it is read, since it holds a copy of a bandit.
        "backup": Sizes(0, 2, min(capacity, 8), patience=READING_PATIENCE),
        "reflection": Sizes(4, 2, capacity),
        "health": Sizes(0, 0, HEALTH_CALLS),  # Its calls take no turns.
    }
    return {name: Lane(name, each) for name, each in sizes.items()}


@contextmanager
def serving(lanes: Lanes) -> Iterator[None]:
    """Keep the lanes' threads, and one that sweeps them, for the length of a block."""
    stopping = threading.Event()

    def sweep() -> None:
        while not stopping.wait(SWEEP_INTERVAL):
            for lane in lanes.values():
                if lane.calls:
                    lane.sweep()

    for lane in lanes.values():
        lane.start()
    threading.Thread(target=sweep, name="lanes", daemon=True).start()
    try:
        yield
    finally:
        stopping.set()
        for lane in lanes.values():
            lane.shutdown()
