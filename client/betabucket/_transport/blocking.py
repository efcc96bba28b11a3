"""Runs operations on the calling thread."""

import threading
import time
from _thread import LockType
from typing import Any, cast

import grpc

from betabucket._transport import forks
from betabucket._transport.channels import Channels, Credentials
from betabucket._transport.steps import Attempt, Operation, Result, Wait


class BlockingDriver:
    def __init__(self, credentials: Credentials) -> None:
        self._channels = Channels(grpc, credentials)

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
        threading.Thread(target=self.run, args=[operation], name="betabucket", daemon=True).start()

    def new_signal(self) -> LockType:
        signal = threading.Lock()
        signal.acquire()
        return signal

    def give(self, signal: LockType) -> None:
        signal.release()

    def close(self) -> None:
        if not forks.inherited:
            for channel in self._channels.release(for_good=True):
                channel.close()

    def _attempt(self, attempt: Attempt) -> Any:
        try:
            return self._channels.send(attempt)
        except grpc.RpcError as failure:
            return failure
        except ValueError:  # how gRPC says that the channel has just been closed
            self._channels.refuse_if_closed()
            raise

    def _wait(self, wait: Wait) -> Any:
        if wait.signal is None:
            return time.sleep(wait.seconds)
        return wait.signal.acquire(timeout=wait.seconds)
