"""Events and snapshots as bytes: MessagePack, with an array as [dtype, shape, contents]."""

from typing import Any, TypeVar

import msgspec
import numpy as np

from betabucket_server.model.events import Event

Value = TypeVar("Value")


def _from_array(array: Any) -> Any:
    dtype = array.dtype.descr if array.dtype.names else array.dtype.str
    return dtype, array.shape, array.tobytes()


def _to_array(_: type, encoded: Any) -> Any:
    dtype, shape, contents = encoded
    if not isinstance(dtype, str):
        dtype = [(name, kind, *map(tuple, inner)) for name, kind, *inner in dtype]
    # A copy is writable and aligned, as the compiled loops expect.
    return np.frombuffer(contents, dtype).reshape(shape).copy()


encode = msgspec.msgpack.Encoder(enc_hook=_from_array).encode
decode_event = msgspec.msgpack.Decoder[Event](Event, dec_hook=_to_array).decode


def decode(payload: bytes, kind: type[Value]) -> Value:
    return msgspec.msgpack.decode(payload, type=kind, dec_hook=_to_array)
