"""The client for asyncio: the same methods as `betabucket.Client`, to be awaited."""

import asyncio
from typing import Self

from betabucket._operations import (
    assigning,
    bandits,
    explaining,
    pool,
    reading,
    recording,
    reranking,
    retracting,
    select_many,
    select_one,
    updating,
)
from betabucket._surface import BanditSurface, ClientSurface, awaitable, returning
from betabucket._transport.awaiting import AsyncDriver
from betabucket._wire.contexts import Context
from betabucket._wire.name_lists import Names
from betabucket._wire.scalars import Duration, Key
from betabucket.buffer import DEFAULT_CAPACITY, BufferBase, OnDrop
from betabucket.decisions import Decision
from betabucket.stock import DEFAULT_STOCK, StockBase

__all__ = ["Bandit", "Client", "Stock", "UpdateBuffer"]


class UpdateBuffer(BufferBase):
    """As `betabucket.UpdateBuffer`. Its `update` never waits, and so is not awaited."""

    async def flush(self, timeout: Duration | None = None) -> None:
        """Wait for the updates taken so far. On `UnavailableError` they are still kept."""
        await asyncio.to_thread(self._flush, timeout)

    async def close(self) -> None:
        """Flush, and drop what cannot be sent in time. Closing the client, or exiting, does too."""
        await asyncio.to_thread(self._outbox.close)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()


class Stock(StockBase[AsyncDriver]):
    """As `betabucket.Stock`."""

    async def select(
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
        return found if isinstance(found, Decision) else await self._driver.run(found)

    async def flush(self, timeout: Duration | None = None) -> None:
        """Wait until the server knows of every decision served so far."""
        await asyncio.to_thread(self._served.wait, timeout)

    async def close(self) -> None:
        """Flush, and drop the rest of the stock. Closing the client, or exiting, does too."""
        await asyncio.to_thread(self._close)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()


class Bandit(BanditSurface[AsyncDriver]):
    """One bandit on the server, from `Client.create_bandit` or `Client.bandit`."""

    select = awaitable(select_one.select)
    select_batch = awaitable(select_many.select_batch)
    select_top = awaitable(select_many.select_top)
    select_top_batch = awaitable(select_many.select_top_batch)
    rerank = awaitable(reranking.rerank)
    rerank_batch = awaitable(reranking.rerank_batch)
    assign = awaitable(assigning.assign)
    assign_batch = awaitable(assigning.assign_batch)

    update = awaitable(updating.update)
    update_batch = awaitable(updating.update_batch)
    retract = awaitable(retracting.retract)
    explain = awaitable(explaining.explain)
    record = awaitable(recording.record)

    add_arms = awaitable(pool.add_arms)
    pause_arms = awaitable(pool.pause_arms)
    resume_arms = awaitable(pool.resume_arms)
    retire_arms = awaitable(pool.retire_arms)
    reopen_arms = awaitable(pool.reopen_arms)
    rename_arm = awaitable(pool.rename_arm)
    reset_arms = awaitable(pool.reset_arms)
    forget_arms = awaitable(pool.forget_arms)
    forget_segments = awaitable(pool.forget_segments)
    arms = awaitable(pool.arms)
    graduates = awaitable(pool.graduates)

    info = awaitable(bandits.info)
    configure = awaitable(bandits.configure)
    posteriors = awaitable(reading.posteriors)
    analysis = awaitable(reading.analysis)
    bucket_of = awaitable(reading.bucket_of)

    def buffered(
        self, *, capacity: int = DEFAULT_CAPACITY, on_drop: OnDrop | None = None
    ) -> UpdateBuffer:
        """As `betabucket.Bandit.buffered`, for `async with`. This call is not awaited."""
        return UpdateBuffer(self._state, capacity, on_drop)

    def prefetched(
        self, max_age: Duration = 1.0, *, capacity: int = DEFAULT_STOCK, probabilities: bool = False
    ) -> Stock:
        """As `betabucket.Bandit.prefetched`, for `async with`. This call is not awaited."""
        return Stock(self._state, self._driver, max_age, capacity, bool(probabilities))


class Client(ClientSurface[AsyncDriver]):
    """As `betabucket.Client`, for the tasks of one event loop."""

    _driver_type = AsyncDriver

    create_bandit = awaitable(returning(Bandit, bandits.create_bandit))
    bandit = awaitable(returning(Bandit, bandits.bandit))
    list_bandits = awaitable(bandits.list_bandits)
    delete_bandit = awaitable(bandits.delete_bandit)

    async def close(self) -> None:
        """Disconnect, send what is buffered, and withdraw what was not delivered."""
        try:
            await self._driver.close()
        finally:
            await asyncio.to_thread(self._state.close)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()
