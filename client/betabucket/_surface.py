"""Makes methods of operations, keeping their signatures and docstrings."""

import functools
from collections.abc import Callable, Coroutine, Iterable
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar, cast

from betabucket._operations.handle import Handle
from betabucket._transport.awaiting import AsyncDriver
from betabucket._transport.blocking import BlockingDriver
from betabucket._transport.channels import Credentials
from betabucket._transport.session import Session
from betabucket._transport.steps import Driver, Operation, Result
from betabucket._wire.scalars import Duration
from betabucket.buckets import Buckets
from betabucket.tls import TLS

Arguments = ParamSpec("Arguments")
State = TypeVar("State")
Runner = TypeVar("Runner", bound=Driver)


class Surface(Generic[State, Runner]):
    """An object whose methods are operations on `_state`, run by `_driver`."""

    def __init__(self, state: State, driver: Runner) -> None:
        self._state = state
        self._driver = driver


class ClientSurface(Surface[Session, Runner]):
    _driver_type: Callable[[Credentials], Runner]

    def __init__(
        self,
        address: str | Iterable[str] = "127.0.0.1:50051",
        *,
        timeout: Duration = 10.0,
        token: str | None = None,
        tls: bool | TLS | None = None,
    ) -> None:
        credentials = Credentials(token, tls)
        driver = self._driver_type(credentials)
        background = driver if isinstance(driver, BlockingDriver) else BlockingDriver(credentials)
        super().__init__(Session(address, timeout, driver, background), driver)


class BanditSurface(Surface[Handle, Runner]):
    def __init__(self, handle: Handle) -> None:
        super().__init__(handle, cast(Runner, handle.session.driver))

    @property
    def name(self) -> str:
        return self._state.name

    @property
    def buckets(self) -> Buckets:
        return self._state.buckets

    def __repr__(self) -> str:
        return f"<Bandit {self.name!r}>"


def blocking(
    operation: Callable[Concatenate[State, Arguments], Operation[Result]],
) -> Callable[Concatenate[Surface[State, BlockingDriver], Arguments], Result]:
    @functools.wraps(operation)
    def method(self: Surface[State, BlockingDriver], /, *args: Any, **kwargs: Any) -> Result:
        return self._driver.run(operation(self._state, *args, **kwargs))

    return method


def awaitable(
    operation: Callable[Concatenate[State, Arguments], Operation[Result]],
) -> Callable[Concatenate[Surface[State, AsyncDriver], Arguments], Coroutine[Any, Any, Result]]:
    @functools.wraps(operation)
    async def method(self: Surface[State, AsyncDriver], /, *args: Any, **kwargs: Any) -> Result:
        return await self._driver.run(operation(self._state, *args, **kwargs))

    return method


def returning(
    bandit_type: Callable[[Handle], Result],
    operation: Callable[Arguments, Operation[Handle]],
) -> Callable[Arguments, Operation[Result]]:
    """Give the bandit that an operation finds the methods of one client or the other."""

    @functools.wraps(operation)
    def found(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Operation[Result]:
        return bandit_type((yield from operation(*args, **kwargs)))

    return found
