"""Prometheus metrics of calls, and the endpoint that serves all metrics."""

from collections.abc import Iterator
from contextlib import contextmanager

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Histogram,
    ProcessCollector,
    disable_created_metrics,
    start_http_server,
)

from betabucket_server.rpc.addresses import Address

_SECONDS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5)


class CallMetrics:
    """Each server has a registry of its own, so that two can share a process."""

    def __init__(self) -> None:
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.calls = Counter(
            "betabucket_calls", "Calls, by status.", ["method", "code"], registry=registry
        )
        self.seconds = Histogram(
            "betabucket_call_seconds",
            "Time from a call's arrival to its reply, the wait for a worker included.",
            ["method"],
            buckets=_SECONDS,
            registry=registry,
        )


@contextmanager
def metrics_endpoint(address: Address, registry: CollectorRegistry) -> Iterator[Address]:
    """Serve the metrics over HTTP, and give the address that was bound."""
    try:
        http, _ = start_http_server(address.port, str(address.host), registry)
    except OSError as error:
        raise address.unusable(error.strerror) from None
    with http:
        try:
            yield address._replace(port=http.server_port)
        finally:
            http.shutdown()
