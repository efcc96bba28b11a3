"""What tokens, admission and metrics add to one call: `python -m benchmarks.call_overhead`.

It runs the gate and the handler around a method that does nothing, with no network.
"""

import timeit
from collections.abc import Callable
from types import SimpleNamespace

from betabucket.v1 import bandit_service_pb2 as api
from betabucket_server.rpc.admission import Lanes
from betabucket_server.rpc.gate import Gate
from betabucket_server.rpc.metrics import CallMetrics
from betabucket_server.rpc.tokens import Tokens

CALLS = 100_000


def microseconds(work: Callable[[], object]) -> float:
    return min(timeit.repeat(work, number=CALLS, repeat=5)) / CALLS * 1e6


def main() -> None:
    service, reply = api.DESCRIPTOR.services_by_name["BanditService"], api.SelectResponse()
    methods = dict.fromkeys(service.methods_by_name, lambda _: reply)
    call = SimpleNamespace(time_remaining=lambda: 1.0)
    details = SimpleNamespace(
        method=f"/{service.full_name}/Select",
        invocation_metadata=(("user-agent", "grpc"), ("authorization", f"Bearer {'s' * 64}")),
    )
    bare = microseconds(lambda: (api.SelectRequest.FromString(b""), reply.SerializeToString()))
    three = Tokens({"benchmark": f"read:{'r' * 64} serve:{'s' * 64} admin:{'a' * 64}"})
    for label, tokens in (("no tokens", None), ("three tokens", three)):
        gate = Gate(tokens, Lanes(), CallMetrics())
        gate.add(SimpleNamespace(descriptor=service, **methods))
        gate.open = True
        whole = microseconds(lambda gate=gate: gate.service(details).unary_unary(b"", call))
        print(f"{label}: {whole - bare:.2f} µs a call")


if __name__ == "__main__":
    main()
