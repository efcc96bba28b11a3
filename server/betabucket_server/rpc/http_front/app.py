"""The ASGI application: it finds a request's method, passes the gate, reads the body, replies."""

import asyncio
import math
from collections.abc import Awaitable, Callable, Collection
from functools import lru_cache, partial
from importlib.resources import files
from time import monotonic, perf_counter
from typing import Any

from betabucket_server.model.errors import Refusal, quoted
from betabucket_server.rpc.calls import LARGE_BYTES, deadline_passed, overloaded
from betabucket_server.rpc.gate import Gate, Route
from betabucket_server.rpc.health import Health
from betabucket_server.rpc.hosts import is_known_host
from betabucket_server.rpc.http_front import connect
from betabucket_server.rpc.http_front.callers import Caller
from betabucket_server.rpc.http_front.connect import Codec, Response
from betabucket_server.rpc.http_front.connection import Connection
from betabucket_server.rpc.http_front.dispatch import Dispatcher
from betabucket_server.rpc.methods.errors import Failure
from betabucket_server.rpc.methods.table import all_methods

Event = dict[str, Any]
Receive = Callable[[], Awaitable[Event]]
Headers = dict[bytes, bytes]


class App:
    """`host_names` are those that a request's Host may give, beside addresses. None allows all."""

    def __init__(
        self, gate: Gate, health: Health, dispatcher: Dispatcher, host_names: Collection[str] | None
    ) -> None:
        self._admit, self._dispatch = gate.admit, dispatcher.dispatch
        self._methods = {
            method.path: (gate.route(method), connect.codecs(method.rpc))
            for method in all_methods()
            if not (method.rpc.client_streaming or method.rpc.server_streaming)
        }
        description = files(__package__).joinpath("openapi.json")
        self._pages: dict[str, Callable[[], Response]] = {
            "/openapi.json": lambda: Response(200, description.read_bytes()),
            **{
                f"/health/{service}".rstrip("/"): partial(_health, health, service)
                for service in health.services
            },
        }
        self._knows_host = lru_cache(maxsize=64)(
            lambda host: host_names is None or is_known_host(host.decode("latin-1"), host_names)
        )

    async def __call__(
        self, scope: Event, receive: Receive, send: Callable[[Event], Awaitable[None]]
    ) -> None:
        connection: Connection = scope["state"]["connection"]
        headers, caller = dict(scope["headers"]), None
        if isinstance(found := self._find(scope["method"], scope["path"], headers), Response):
            response = found
        else:
            try:
                caller = await self._call(*found, connection, headers, receive)
            except Failure as failure:
                response = connect.error(failure)
            else:
                outcome = caller.outcome.result()
                if isinstance(outcome, Failure):
                    response = connect.error(outcome)
                else:
                    response = Response(200, outcome, caller.codec.content_type)
        try:
            if not connection.gone:
                status, body, content_type, more = response
                length = b"content-length", b"%d" % len(body)
                described = [(b"content-type", content_type), length, *more]
                connection.corked.hold_next_write = scope["method"] != "HEAD"
                await send({"type": "http.response.start", "status": status, "headers": described})
                await send({"type": "http.response.body", "body": body})
        finally:
            if caller and caller.when_read:
                await connection.flow.drain()
                caller.when_read()

    def _find(self, verb: str, path: str, headers: Headers) -> tuple[Route, Codec] | Response:
        """Give what is to answer a call, or the whole response to any other request."""
        if b"origin" in headers:
            text = "web pages may not call this server; call it from your backend, with no Origin"
            return connect.error(Failure("PERMISSION_DENIED", text))
        if not self._knows_host(headers.get(b"host", b"localhost")):
            host = quoted(headers[b"host"].decode("latin-1"))
            text = f"the server is not known as {host}; start it with --http-host and that name"
            return connect.error(Failure("PERMISSION_DENIED", text))
        if path not in self._methods:
            if path in self._pages:
                return self._pages[path]() if verb in ("GET", "HEAD") else _only("GET, HEAD")
            text = f"there is no unary method at {quoted(path)}; /openapi.json lists them"
            return connect.error(Failure("UNIMPLEMENTED", text), 404)
        if verb != "POST":
            return _only("POST")
        route, codecs = self._methods[path]
        content_type = headers.get(b"content-type", b"").partition(b";")[0].strip().lower()
        if content_type not in codecs:
            text = "send the header `content-type: application/json`, or application/proto"
            accepted = b"accept-post", b", ".join(codecs)
            return connect.error(route.failed(Failure("INVALID_ARGUMENT", text)), 415, accepted)
        return route, codecs[content_type]

    async def _call(
        self, route: Route, codec: Codec, connection: Connection, headers: Headers, receive: Receive
    ) -> Caller:
        """Return once the caller has its outcome."""
        token = headers.get(b"authorization", b"").decode("latin-1")
        route, arrived = self._admit(route, [("authorization", token)]), perf_counter()
        try:
            deadline = arrived + connect.timeout(headers.get(b"connect-timeout-ms"))
            payload = await _payload(connection, headers, receive)
        except (Refusal, Failure) as error:
            raise route.failed(error) from None
        loop, timer = connection.loop, None
        caller = Caller(connection, codec, payload, arrived, deadline, loop.create_future())
        if deadline < math.inf:
            timer = loop.call_later(deadline - perf_counter(), _time_out, caller)
        connection.answering = True
        self._dispatch(route, caller)
        await caller.outcome
        connection.answering, connection.since = False, monotonic()
        if timer:
            timer.cancel()
        return caller


async def _payload(connection: Connection, headers: Headers, receive: Receive) -> bytes:
    encoding = headers.get(b"content-encoding", b"identity")
    if encoding not in (b"identity", b"gzip"):
        raise Failure("UNIMPLEMENTED", "send a Content-Encoding of gzip, or none")
    if b"upgrade" in headers:  # Its body may have been skipped.
        raise Failure("UNIMPLEMENTED", "the server speaks only HTTP/1.1; send no Upgrade header")
    if (length := int(headers.get(b"content-length", 0))) > LARGE_BYTES:
        connect.check_size(length)
    chunks, size = [], 0
    while True:
        event = await receive()
        if event["type"] == "http.disconnect":
            raise Failure("CANCELLED", "the call ended before its request came")
        chunks.append(event["body"])
        if (size := size + len(event["body"])) > LARGE_BYTES:
            connect.check_size(size)
            if not connection.has_room():
                raise overloaded()
        if not event["more_body"]:
            body = b"".join(chunks)
            return await asyncio.to_thread(connect.gunzip, body) if encoding == b"gzip" else body


def _time_out(caller: Caller) -> None:
    caller.tell(deadline_passed())


def _only(verbs: str) -> Response:
    failure = Failure("UNIMPLEMENTED", f"this path takes only {verbs}")
    return connect.error(failure, 405, (b"allow", verbs.encode()))


def _health(health: Health, service: str) -> Response:
    if health.is_serving(service):
        return Response(200, b'{"status":"SERVING"}')
    return Response(503, b'{"status":"NOT_SERVING"}')
