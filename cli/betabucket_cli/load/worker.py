"""A worker process. It says READY, is told when to start, and sends progress, then measures."""

import time
from contextlib import closing, suppress
from multiprocessing.connection import Connection as Pipe

from betabucket_cli.connection import Connection
from betabucket_cli.console import CommandError
from betabucket_cli.load.callers import Callers
from betabucket_cli.load.plan import Plan
from betabucket_cli.load.schedule import ClosedLoop, OpenLoop
from betabucket_cli.load.wire import CallFailed, Wire

READY = "ready"

_SECONDS_BETWEEN_REPORTS = 0.2


def work(pipe: Pipe, connection: Connection, plan: Plan, number: int) -> None:
    # If the pipe breaks, the parent has gone, and there is nobody to tell.
    with closing(Wire(connection, plan.bandit)) as wire, suppress(EOFError, ConnectionError):
        try:
            wire.connect(plan.batch_size)
        except CallFailed as failure:
            pipe.send(CommandError(f"a trial select failed with {failure.code}: {failure}"))
            return
        callers = Callers(plan, wire)
        pipe.send(READY)
        start = report_at = pipe.recv()
        schedule = ClosedLoop(plan, start) if plan.rate is None else OpenLoop(plan, start, number)

        def carry_on() -> bool:
            nonlocal report_at
            if time.monotonic() > report_at:
                pipe.send(callers.progress())
                report_at = time.monotonic() + _SECONDS_BETWEEN_REPORTS
            return not pipe.poll()  # any further message means stop

        pipe.send(callers.run(schedule, carry_on))
