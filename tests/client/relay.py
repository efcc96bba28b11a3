"""Stands between a client and a real server, to watch calls, hold their replies or lose them."""

import queue
import threading
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor

import grpc

from betabucket.v1 import bandit_service_pb2 as api

PATIENCE = 20


class Hold:
    """The server has answered once `reached` is set, and the client hears on `release`."""

    def __init__(self):
        self.reached, self.release = threading.Event(), threading.Event()

    def __call__(self, call):
        self.reached.set()
        self.release.wait(PATIENCE)


def fail(code=grpc.StatusCode.UNAVAILABLE):
    return lambda call: call.abort(code, "the relay lost the reply")


class Relay(grpc.GenericRpcHandler):
    def __init__(self, upstream, credentials=None):
        self.requests, self.metadata = defaultdict(list), {}
        self._faults, self._holds = defaultdict(list), []
        self._answered = defaultdict(queue.SimpleQueue)
        self._upstream = grpc.insecure_channel(upstream)
        self.server = grpc.server(ThreadPoolExecutor(8), handlers=[self])
        if credentials:
            port = self.server.add_secure_port("127.0.0.1:0", credentials)
        else:
            port = self.server.add_insecure_port("127.0.0.1:0")
        self.address = f"127.0.0.1:{port}"
        self.server.start()

    def plan(self, method, *faults):
        """What happens to the next replies of a method. None lets one through."""
        self._faults[method] += faults

    def hold(self, method):
        self._holds.append(hold := Hold())
        self.plan(method, hold)
        return hold

    def next_answered(self, method):
        return self._answered[method].get(timeout=PATIENCE)

    def service(self, details):
        method = details.method.rpartition("/")[2]
        if not hasattr(api, f"{method}Request"):
            return None

        def forward(payload, call):
            request = getattr(api, f"{method}Request").FromString(payload)
            self.requests[method].append(request)
            self.metadata = dict(call.invocation_metadata())
            try:
                reply = self._upstream.unary_unary(details.method)(payload, timeout=PATIENCE)
            except grpc.RpcError as refusal:
                call.set_trailing_metadata(refusal.trailing_metadata())
                call.abort(refusal.code(), refusal.details())
            self._answered[method].put(request)
            if self._faults[method] and (fault := self._faults[method].pop(0)):
                fault(call)
            return reply

        return grpc.unary_unary_rpc_method_handler(forward)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for hold in self._holds:
            hold.release.set()
        self.server.stop(0).wait()
        self._upstream.close()
