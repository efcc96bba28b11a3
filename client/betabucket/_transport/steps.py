"""What an operation asks of the driver that runs it."""

from collections.abc import Generator
from typing import Any, NamedTuple, Protocol, TypeAlias, TypeVar

from google.protobuf.message import Message

Result = TypeVar("Result")


class Route(NamedTuple):
    """One channel: to the healthy servers behind an address, or to any of them."""

    address: str
    checks_health: bool


class Attempt(NamedTuple):
    """Send a request once. The outcome is its reply, or the `grpc.RpcError` in place of one."""

    route: Route
    request: Message
    timeout: float


class Wait(NamedTuple):
    """Wait for some seconds, or until a signal from the same driver is given."""

    seconds: float
    signal: Any = None


Operation: TypeAlias = Generator[Attempt | Wait, Any, Result]


class Driver(Protocol):
    """What merging needs of threads or of asyncio."""

    def spawn(self, operation: Operation[None]) -> None:
        """Run an operation beside the caller."""

    def new_signal(self) -> Any:
        """Something for one `Wait` to wait on."""

    def give(self, signal: Any) -> None:
        """End the wait, even one that has yet to begin."""
