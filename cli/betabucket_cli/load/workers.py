"""The worker processes, and both ends of the pipe to each.

A worker says that it is ready, is told when to start, and sends its progress and then its measures.
Any further message to it means stop.
"""

import multiprocessing
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from multiprocessing.connection import Connection as Pipe
from multiprocessing.connection import wait
from typing import Any

from betabucket_cli.connection import Connection
from betabucket_cli.console import CommandError, err
from betabucket_cli.interrupts import signals_to
from betabucket_cli.load.callers import Callers
from betabucket_cli.load.measures import Measures, Progress
from betabucket_cli.load.plan import Plan
from betabucket_cli.load.schedule import Schedule
from betabucket_cli.load.wire import CallFailed, Wire

_POLL_SECONDS = 0.1
_START_DELAY = 0.2  # seconds for the workers to start their threads


def generate(
    connection: Connection,
    plan: Plan,
    show: Callable[[float, Progress], None],
    interrupted: Callable[[], bool],
) -> Measures:
    """Run the plan, or as much of it as comes before an interruption."""
    with ExitStack() as stack:
        pipes = [stack.enter_context(_worker(connection, plan, n)) for n in range(plan.processes)]
        for pipe in pipes:
            _receive(pipe)  # so that no process's start-up is timed
        start = time.monotonic() + _START_DELAY
        _tell(pipes, start)

        total, working, told_to_stop = Measures(), list(pipes), False
        latest = dict.fromkeys(pipes, Progress(0, 0))
        while working:
            if interrupted() and not told_to_stop:
                err.print("Stopping. Ctrl-C again skips the audit.")
                _tell(working, "stop")
                told_to_stop = True
            wait(working, _POLL_SECONDS)
            for pipe in [pipe for pipe in working if pipe.poll()]:
                message = _receive(pipe)
                if isinstance(message, Measures):
                    total.add(message)
                    working.remove(pipe)
                else:
                    latest[pipe] = message
            so_far = Progress._make(map(sum, zip(*latest.values(), strict=True)))
            show(max(0, time.monotonic() - start), so_far)
        return total


@contextmanager
def _worker(connection: Connection, plan: Plan, number: int) -> Iterator[Pipe]:
    spawning = multiprocessing.get_context("spawn")  # gRPC does not survive a fork
    ours, theirs = spawning.Pipe()
    process = spawning.Process(target=_work, args=(theirs, connection, plan, number))
    # The child inherits this, and so leaves it to its parent to decide how a run ends.
    with theirs, signals_to(signal.SIG_IGN):
        process.start()
    try:
        yield ours
    finally:
        process.kill()
        process.join()
        ours.close()


def _work(pipe: Pipe, connection: Connection, plan: Plan, number: int) -> None:
    def carry_on(progress: Progress) -> bool:
        pipe.send(progress)
        return not pipe.poll()

    # If the pipe breaks, the parent has gone, and there is nobody to tell.
    with (
        closing(Wire(connection, plan.bandit, plan.http)) as wire,
        suppress(EOFError, ConnectionError),
    ):
        try:
            wire.connect(plan.batch_size)
        except CallFailed as failure:
            pipe.send(CommandError(f"a trial select failed with {failure.code}: {failure}"))
            return
        callers = Callers(plan, wire)
        pipe.send("ready")
        pipe.send(callers.run(Schedule(plan, pipe.recv(), number), carry_on))


def _tell(pipes: list[Pipe], message: object) -> None:
    for pipe in pipes:
        with suppress(ConnectionError):  # a worker that has ended is noticed when it is read
            pipe.send(message)


def _receive(pipe: Pipe) -> Any:
    try:
        message = pipe.recv()
    except (EOFError, ConnectionError):
        raise CommandError("a worker process died, so the run cannot be audited") from None
    if isinstance(message, CommandError):
        raise message
    return message
