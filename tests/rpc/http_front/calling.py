"""Plain HTTP calls, and a way to have several arrive at once."""

import json
import threading
from contextlib import closing, contextmanager
from http.client import HTTPConnection, HTTPSConnection

from tests.operating import PATIENCE

SERVICE = "/betabucket.v1.BanditService/"


def connect(server, tls=None):
    place = str(server.running.http.address)
    if tls:
        return HTTPSConnection(place, timeout=PATIENCE, context=tls)
    return HTTPConnection(place, timeout=PATIENCE)


def send(http, method, body, headers=None, verb="POST"):
    path = method if method.startswith("/") else SERVICE + method
    body = json.dumps(body).encode() if isinstance(body, dict) else body
    http.request(verb, path, body, {"content-type": "application/json"} | (headers or {}))


def reply(http):
    with closing(http):
        response = http.getresponse()
        body = response.read()
    is_json = response.headers["content-type"] == "application/json"
    return response.status, json.loads(body) if is_json else body


def call(server, method, body=None, headers=None, verb="POST", tls=None):
    with closing(connect(server, tls)) as http:
        send(http, method, body, headers, verb)
        return reply(http)


def accepted(server):
    """A connection that the server is known to have taken."""
    send(http := connect(server), "/health", None, verb="GET")
    http.getresponse().read()
    return http


def connections_of(server):
    return server.running.http._connections


@contextmanager
def loop_held(server):
    held, released = threading.Event(), threading.Event()
    server.running.http._loop.call_soon_threadsafe(lambda: (held.set(), released.wait()))
    held.wait()
    try:
        yield
    finally:
        released.set()


def sent_together(server, method, bodies):
    """Return a connection for each request, with the reply to come."""
    connections = [accepted(server) for _ in bodies]
    with loop_held(server):
        for http, body in zip(connections, bodies, strict=True):
            send(http, method, body)
    return connections


def together(server, method, bodies):
    return [reply(http) for http in sent_together(server, method, bodies)]
