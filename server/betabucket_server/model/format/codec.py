"""Events and snapshots as bytes: MessagePack, with an array as [dtype, shape, contents], in LZ4.

Compressing a batch of ids takes far less time than writing the half of it that this saves.
From version 2 on, a mark and the version come first. The mark stands where LZ4 has a length, and
is no possible length, so a reader of version 1 fails on it and misreads nothing.
"""

from typing import Any, TypeVar

import lz4.block
import msgspec
import numpy as np

from betabucket_server.model.errors import Unreadable
from betabucket_server.model.format import migrations
from betabucket_server.model.format.events import Event

Value = TypeVar("Value")

_MARK = b"\xff\xff\xff\xff"


def _from_array(array: Any) -> Any:
    dtype = array.dtype.descr if array.dtype.names else array.dtype.str
    return dtype, array.shape, array.tobytes()


def _to_array(_: type, encoded: Any) -> Any:
    dtype, shape, contents = encoded
    if not isinstance(dtype, str):
        dtype = [(name, kind, *map(tuple, inner)) for name, kind, *inner in dtype]
    # A copy is writable and aligned, as the compiled loops expect.
    return np.frombuffer(contents, dtype).reshape(shape).copy()


_encoder = msgspec.msgpack.Encoder(enc_hook=_from_array)


def encode(value: object, version: int) -> bytes:
    compressed = bytes(lz4.block.compress(_encoder.encode(value)))
    return compressed if version == 1 else b"%b%c%b" % (_MARK, version, compressed)


def decode(payload: bytes, kind: type[Value]) -> Value:
    """Return what any version wrote, in today's form."""
    version, start = (payload[len(_MARK)], len(_MARK) + 1) if payload.startswith(_MARK) else (1, 0)
    migrations.require_known(version)
    try:
        stored = msgspec.msgpack.decode(lz4.block.decompress(memoryview(payload)[start:]))
        migrations.bring_forward(stored, version)
        return msgspec.convert(stored, kind, dec_hook=_to_array)
    except (ValueError, msgspec.MsgspecError, lz4.block.LZ4BlockError) as error:
        raise Unreadable(f"it is in no form that this release knows ({error})") from error


def decode_event(payload: bytes) -> Event:
    return decode(payload, Event)  # type: ignore[arg-type]
