"""Runs operations on the calling thread."""

import threading
import time
from _thread import LockType
from collections.abc import Callable
from contextlib import suppress
from typing import Any, cast

import grpc

from betabucket._transport import forks
from betabucket._transport.channels import Channels, Credentials, probe
from betabucket._transport.steps import Attempt, Operation, Result, Route, Wait
from betabucket.errors import UsageError


class BlockingDriver:
    def __init__(self, credentials: Credentials) -> None:
        self._credentials = credentials
        self._shared = Channels(grpc, credentials)
        # Ctrl-C, or any signal handler that raises, can leave a lock inside a gRPC channel held.
        # Handlers run only on the main thread, so that has channels which no other thread needs.
        self._of_main_thread = Channels(grpc, credentials)

    def run(self, operation: Operation[Result]) -> Result:
        forks.refuse_if_inherited()
        outcome = None
        try:
            while True:
                step = operation.send(outcome)
                outcome = self._attempt(step) if isinstance(step, Attempt) else self._wait(step)
        except StopIteration as finished:
            return cast(Result, finished.value)
        finally:
            operation.close()  # an interrupted operation withdraws what it had asked for

    def spawn(self, operation: Operation[None]) -> None:
        _in_background(self.run, operation)

    def new_signal(self) -> LockType:
        signal = threading.Lock()
        signal.acquire()
        return signal

    def give(self, signal: LockType) -> None:
        signal.release()

    def refuse_if_closed(self) -> None:
        self._shared.refuse_if_closed()

    def close(self) -> None:
        if not forks.inherited:
            _close(self._shared)
            _close(self._of_main_thread)

    def _attempt(self, attempt: Attempt) -> Any:
        on_main_thread = threading.current_thread() is threading.main_thread()
        channels = self._of_main_thread if on_main_thread else self._shared
        try:
            return channels.send(attempt)
        except grpc.RpcError as failure:
            if failure.code() is grpc.StatusCode.DEADLINE_EXCEEDED:
                _suspect(channels, attempt.route)
            return failure
        except BaseException as error:
            if isinstance(error, ValueError | UsageError):  # how a closed channel is refused
                self._shared.refuse_if_closed()
            if on_main_thread:
                self._of_main_thread = Channels(grpc, self._credentials)
                _in_background(_close, channels)  # since that may never end
            else:
                _suspect(channels, attempt.route)  # It may be gevent's way of timing out.
            raise

    def _wait(self, wait: Wait) -> Any:
        if wait.signal is None:
            return time.sleep(wait.seconds)
        return wait.signal.acquire(timeout=wait.seconds)


def _in_background(work: Callable[..., None], *arguments: object) -> None:
    threading.Thread(target=work, args=arguments, name="betabucket", daemon=True).start()


def _close(channels: Channels) -> None:
    for channel in channels.release(for_good=True):
        channel.close()


def _suspect(channels: Channels, route: Route) -> None:
    if spare := channels.spare_for(route):
        _in_background(_renew, channels, route, spare)


def _renew(channels: Channels, route: Route, spare: Any) -> None:
    with suppress(ValueError):  # The client was closed meanwhile.
        try:
            outcome = probe(spare)
        except grpc.RpcError as failure:
            outcome = failure
        left_over, seconds = channels.renew(route, spare, outcome)
        time.sleep(seconds)
        channels.discard(left_over)
