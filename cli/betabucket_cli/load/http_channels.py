"""Stands in for the client's gRPC channels: the same attempts and statuses, as JSON over HTTP."""

import json
import ssl
import threading
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from typing import Any
from urllib.parse import urlsplit

import grpc
from google.protobuf import json_format
from google.protobuf.message import Message
from google.protobuf.message_factory import GetMessageClass

from betabucket._transport.steps import Attempt
from betabucket.v1 import bandit_service_pb2 as api
from betabucket_cli.connection import Connection

_SERVICE = api.DESCRIPTOR.services_by_name["BanditService"]
_METHODS = {method.input_type.name: method for method in _SERVICE.methods}
_CODES = {code.name.lower(): code for code in grpc.StatusCode}


class _Status(grpc.RpcError):
    def __init__(self, code: grpc.StatusCode, text: str) -> None:
        self._code, self._text = code, text

    def code(self) -> grpc.StatusCode:
        return self._code

    def details(self) -> str:
        return self._text

    def trailing_metadata(self) -> tuple[()]:
        return ()


class HttpChannels:
    """Each thread has a connection of its own to each URL."""

    def __init__(self, connection: Connection) -> None:
        self._headers = {"content-type": "application/json"}
        if connection.token:
            self._headers["authorization"] = f"Bearer {connection.token}"
        self._tls = ssl.create_default_context(cafile=connection.tls_ca)
        if connection.tls_cert:
            self._tls.load_cert_chain(connection.tls_cert, connection.tls_key)
        self._open: dict[tuple[int, str], HTTPConnection] = {}

    def send(self, attempt: Attempt) -> Message:
        route, request, timeout = attempt
        http, method = self._connection(route.address, timeout), _METHODS[request.DESCRIPTOR.name]
        body = json_format.MessageToJson(request, indent=None).encode()
        headers = self._headers | {"connect-timeout-ms": str(round(timeout * 1000))}
        try:
            http.request("POST", f"/{_SERVICE.full_name}/{method.name}", body, headers)
            response = http.getresponse()
            reply = json.loads(response.read())
        except (OSError, HTTPException, ValueError) as error:
            http.close()  # The next call connects again.
            code = "deadline_exceeded" if isinstance(error, TimeoutError) else "unavailable"
            raise _Status(_CODES[code], f"no reply from {route.address}: {error!r}") from None
        if response.status != 200:
            status = _CODES.get(reply.get("code"), grpc.StatusCode.UNKNOWN)
            raise _Status(status, reply.get("message", response.reason))
        message = GetMessageClass(method.output_type)()
        return json_format.ParseDict(reply, message, ignore_unknown_fields=True)

    def _connection(self, url: str, timeout: float) -> HTTPConnection:
        if (key := (threading.get_ident(), url)) not in self._open:
            scheme, place, *_ = urlsplit(url)
            self._open[key] = (
                HTTPSConnection(place, timeout=timeout, context=self._tls)
                if scheme == "https"
                else HTTPConnection(place, timeout=timeout)
            )
        return self._open[key]

    def release(self, *, for_good: bool) -> list[Any]:
        return list(self._open.values())
