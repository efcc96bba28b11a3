"""The client for threads."""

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
from betabucket._surface import BanditSurface, ClientSurface, blocking, returning
from betabucket._transport.blocking import BlockingDriver
from betabucket._wire.scalars import Duration
from betabucket.buffer import DEFAULT_CAPACITY, OnDrop, UpdateBuffer
from betabucket.stock import DEFAULT_STOCK, Stock


class Bandit(BanditSurface[BlockingDriver]):
    """One bandit on the server, from `Client.create_bandit` or `Client.bandit`. Thread-safe."""

    select = blocking(select_one.select)
    select_batch = blocking(select_many.select_batch)
    select_top = blocking(select_many.select_top)
    select_top_batch = blocking(select_many.select_top_batch)
    rerank = blocking(reranking.rerank)
    rerank_batch = blocking(reranking.rerank_batch)
    assign = blocking(assigning.assign)
    assign_batch = blocking(assigning.assign_batch)

    update = blocking(updating.update)
    update_batch = blocking(updating.update_batch)
    retract = blocking(retracting.retract)
    explain = blocking(explaining.explain)
    record = blocking(recording.record)

    add_arms = blocking(pool.add_arms)
    pause_arms = blocking(pool.pause_arms)
    resume_arms = blocking(pool.resume_arms)
    retire_arms = blocking(pool.retire_arms)
    reopen_arms = blocking(pool.reopen_arms)
    rename_arm = blocking(pool.rename_arm)
    reset_arms = blocking(pool.reset_arms)
    forget_arms = blocking(pool.forget_arms)
    forget_segments = blocking(pool.forget_segments)
    arms = blocking(pool.arms)
    graduates = blocking(pool.graduates)

    info = blocking(bandits.info)
    configure = blocking(bandits.configure)
    posteriors = blocking(reading.posteriors)
    analysis = blocking(reading.analysis)
    bucket_of = blocking(reading.bucket_of)

    def buffered(
        self, *, capacity: int = DEFAULT_CAPACITY, on_drop: OnDrop | None = None
    ) -> UpdateBuffer:
        """A buffer whose `update` never waits. It holds up to `capacity` updates.

        Any that it has to give up are logged, and passed with the error to `on_drop`.
        """
        return UpdateBuffer(self._state, capacity, on_drop)

    def prefetched(
        self, max_age: Duration = 1.0, *, capacity: int = DEFAULT_STOCK, probabilities: bool = False
    ) -> Stock:
        """A stock whose `select` serves decisions that were fetched ahead, in batches.

        None is served twice or after `max_age`, and only those served count. It holds up to
        `capacity` decisions. With `probabilities`, each has its `probability`.
        """
        return Stock(self._state, self._driver, max_age, capacity, bool(probabilities))


class Client(ClientSurface[BlockingDriver]):
    """A connection to a server, or to its replicas. Make one for the process, and share it.

    `address` is HOST:PORT or a list of them. Each call is retried for up to `timeout` seconds.
    `token` is a bearer token. `tls` is True to trust the usual authorities, or a `TLS`.
    Nothing connects until the first call.
    """

    _driver_type = BlockingDriver

    create_bandit = blocking(returning(Bandit, bandits.create_bandit))
    bandit = blocking(returning(Bandit, bandits.bandit))
    list_bandits = blocking(bandits.list_bandits)
    delete_bandit = blocking(bandits.delete_bandit)

    def close(self) -> None:
        """Send what is buffered, withdraw what was not delivered, and disconnect."""
        self._state.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
