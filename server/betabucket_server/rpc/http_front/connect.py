"""The unary form of the Connect protocol: its content types, deadlines, compression and errors."""

import math
import zlib
from base64 import b64encode
from collections.abc import Callable
from typing import Any, NamedTuple

import msgspec
from google.protobuf.message import Message
from google.protobuf.message_factory import GetMessageClass

from betabucket.v1.types_pb2 import ErrorDetail
from betabucket_server.model import limits
from betabucket_server.model.errors import Invalid
from betabucket_server.rpc.messages.json_reading import json_parser
from betabucket_server.rpc.messages.json_writing import json_serializer, message_writer
from betabucket_server.rpc.messages.requests import binary_parser
from betabucket_server.rpc.methods.errors import Failure

JSON, PROTO = b"application/json", b"application/proto"

STATUSES = {
    "INVALID_ARGUMENT": 400,
    "FAILED_PRECONDITION": 400,
    "UNAUTHENTICATED": 401,
    "PERMISSION_DENIED": 403,
    "NOT_FOUND": 404,
    "ALREADY_EXISTS": 409,
    "ABORTED": 409,
    "RESOURCE_EXHAUSTED": 429,
    "CANCELLED": 499,
    "INTERNAL": 500,
    "DATA_LOSS": 500,
    "UNIMPLEMENTED": 501,
    "UNAVAILABLE": 503,
    "DEADLINE_EXCEEDED": 504,
}
_TIMEOUT_DIGITS = 10
_GZIP = 16 + zlib.MAX_WBITS
_plain_detail = message_writer(ErrorDetail.DESCRIPTOR)


class Codec(NamedTuple):
    """How one method's messages are written in one content type."""

    content_type: bytes
    parse: Callable[[bytes], Message]
    serialize: Callable[[Message], bytes]


class Response(NamedTuple):
    status: int
    body: bytes
    content_type: bytes = JSON
    headers: tuple[tuple[bytes, bytes], ...] = ()


def codecs(rpc: Any) -> dict[bytes, Codec]:
    """By content type. A browser sends neither to another site without first asking its leave."""
    from_bytes = binary_parser(rpc.input_type)
    return {
        JSON: Codec(JSON, json_parser(rpc.input_type), json_serializer(rpc.output_type)),
        PROTO: Codec(PROTO, from_bytes, GetMessageClass(rpc.output_type).SerializeToString),
    }


def timeout(header: bytes | None) -> float:
    """Read Connect-Timeout-Ms, as seconds."""
    if header is None:
        return math.inf
    if not header.isdigit() or len(header) > _TIMEOUT_DIGITS:
        raise Invalid("Connect-Timeout-Ms", "give a whole number of milliseconds")
    return int(header) / 1000


def check_size(size: int) -> None:
    limits.within("request", size, limits.MESSAGE_BYTES, "bytes", "send smaller batches")


def gunzip(body: bytes) -> bytes:
    """It stops at the limit, however much more the body would give."""
    inflater = zlib.decompressobj(_GZIP)
    try:
        payload = inflater.decompress(body, limits.MESSAGE_BYTES + 1)
    except zlib.error:
        raise Invalid("request", "it is not gzip, as Content-Encoding says") from None
    check_size(len(payload))
    if body and (not inflater.eof or inflater.unused_data):
        raise Invalid("request", "it is not one whole gzip stream")
    return payload


def error(failure: Failure, status: int | None = None, *headers: tuple[bytes, bytes]) -> Response:
    code = "canceled" if failure.code == "CANCELLED" else failure.code.lower()
    body: dict[str, Any] = {"code": code, "message": failure.text}
    if (detail := failure.detail) is not None:
        packed = b64encode(detail.SerializeToString()).decode().rstrip("=")
        kind = ErrorDetail.DESCRIPTOR.full_name
        body["details"] = [{"type": kind, "debug": _plain_detail(detail), "value": packed}]
    return Response(status or STATUSES[failure.code], msgspec.json.encode(body), JSON, headers)
