"""Lets a test that is written with plain calls drive the asyncio client's own objects."""

import asyncio
import inspect
import threading
from contextlib import contextmanager

import betabucket
from betabucket import aio

_ASYNCIO = tuple(getattr(aio, name) for name in aio.__all__)
_BLOCKING = tuple(getattr(betabucket, name) for name in aio.__all__)
_NOT_AWAITED = {(aio.Bandit, "buffered"), (aio.Bandit, "prefetched"), (aio.UpdateBuffer, "update")}


class Awaited:
    """Calls each method of `target` on the loop, and awaits it. `with` becomes `async with`."""

    def __init__(self, target, loop):
        self._target, self._loop = target, loop

    def __getattr__(self, name):
        member = getattr(self._target, name)
        if not inspect.ismethod(member):
            return member

        async def call(*args, **kwargs):
            result = member(*args, **kwargs)
            return result if (type(self._target), name) in _NOT_AWAITED else await result

        return lambda *args, **kwargs: self._run(call(*args, **kwargs))

    def __enter__(self):
        return self.__aenter__()

    def __exit__(self, *exception):
        return self.__aexit__(*exception)

    def _run(self, coroutine):
        result = asyncio.run_coroutine_threadsafe(coroutine, self._loop).result()
        assert not isinstance(result, _BLOCKING), "the asyncio client gave a blocking object"
        return Awaited(result, self._loop) if isinstance(result, _ASYNCIO) else result


@contextmanager
def loop_in_a_thread():
    with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:
        loop = runner.get_loop()
        thread = threading.Thread(target=loop.run_forever, daemon=True)
        thread.start()
        try:
            yield loop
        finally:
            loop.call_soon_threadsafe(loop.stop)
            thread.join()
