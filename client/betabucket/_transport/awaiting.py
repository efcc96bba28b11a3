"""Runs operations on an asyncio event loop."""

import asyncio
from typing import Any, cast

import grpc

from betabucket._transport import forks
from betabucket._transport.channels import Channels, Credentials, probe
from betabucket._transport.steps import Attempt, Operation, Result, Route
from betabucket.errors import UsageError


class AsyncDriver:
    def __init__(self, credentials: Credentials) -> None:
        self._channels = Channels(grpc.aio, credentials)
        self._loop: asyncio.AbstractEventLoop | None = None
        self._tasks: dict[asyncio.Task[None], Operation[None]] = {}
        self._renewals: set[asyncio.Task[None]] = set()

    async def run(self, operation: Operation[Result]) -> Result:
        forks.refuse_if_inherited()
        loop = asyncio.get_running_loop()
        if loop is not self._loop:
            self._move_to(loop)
        outcome = None
        try:
            while True:
                step = operation.send(outcome)
                if isinstance(step, Attempt):
                    outcome = await self._attempt(step)
                    continue
                signal = step.signal or loop.create_future()
                timer = loop.call_later(step.seconds, self.give, signal)
                try:
                    outcome = await signal
                finally:
                    timer.cancel()
        except StopIteration as finished:
            return cast(Result, finished.value)
        finally:
            operation.close()  # a cancelled operation withdraws what it had asked for

    def spawn(self, operation: Operation[None]) -> None:
        task = asyncio.create_task(self.run(operation))
        self._tasks[task] = operation
        task.add_done_callback(self._tasks.pop)

    def new_signal(self) -> asyncio.Future[None]:
        return asyncio.Future(loop=self._loop)

    def give(self, signal: asyncio.Future[None]) -> None:
        if not signal.done():
            signal.set_result(None)

    async def close(self) -> None:
        if forks.inherited:
            return
        for renewal in self._renewals:
            renewal.cancel()
        for channel in self._channels.release(for_good=True):
            await channel.close()
        await asyncio.gather(*self._tasks)

    def _move_to(self, loop: asyncio.AbstractEventLoop) -> None:
        if self._loop is not None and not self._loop.is_closed():
            raise UsageError("this client belongs to another event loop; make one for each loop")
        self._channels.release(for_good=False)
        for operation in self._tasks.values():  # Their loop was closed, and will never end them.
            operation.close()
        self._loop, self._tasks, self._renewals = loop, {}, set()

    async def _attempt(self, attempt: Attempt) -> Any:
        try:
            return await self._channels.send(attempt)
        except grpc.RpcError as failure:
            if failure.code() is grpc.StatusCode.DEADLINE_EXCEEDED:
                self._suspect(attempt.route)
            return failure
        except asyncio.CancelledError:
            task = asyncio.current_task()
            if task and not task.cancelling():  # gRPC cancels the calls of a channel that closes
                self._channels.refuse_if_closed()
            self._suspect(attempt.route)  # It may be the caller's own way of timing out.
            raise

    def _suspect(self, route: Route) -> None:
        if spare := self._channels.spare_for(route):
            self._renewals.add(task := asyncio.create_task(self._renew(route, spare)))
            task.add_done_callback(self._renewals.discard)

    async def _renew(self, route: Route, spare: Any) -> None:
        try:
            outcome = await probe(spare)
        except grpc.RpcError as failure:
            outcome = failure
        left_over, seconds = self._channels.renew(route, spare, outcome)
        await asyncio.sleep(seconds)
        await self._channels.discard(left_over)
