"""The least that a gRPC call can cost with Python at both ends: no payload and no work."""

import multiprocessing
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from multiprocessing.connection import Connection

import grpc

METHOD = "/bench.Empty/Call"


def _serve(parent: Connection) -> None:
    server = grpc.server(ThreadPoolExecutor(8))
    handler = grpc.unary_unary_rpc_method_handler(lambda request, call: b"")
    server.add_registered_method_handlers("bench.Empty", {"Call": handler})
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    parent.send(f"127.0.0.1:{port}")
    parent.poll(None)
    server.stop(0).wait()


@contextmanager
def empty_server() -> Iterator[str]:
    ours, theirs = multiprocessing.Pipe()
    process = multiprocessing.get_context("spawn").Process(target=_serve, args=[theirs])
    process.start()
    try:
        yield ours.recv()
    finally:
        ours.send("stop")
        process.join()
