"""Events and snapshots as bytes: MessagePack, with an array as [dtype, shape, contents], in LZ4.

Compressing a batch of ids takes far less time than writing the half of it that this saves.
"""

from typing import Any, TypeVar

import lz4.block
import msgspec
import numpy as np

from betabucket_server.model.format.events import Event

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


_encoder = msgspec.msgpack.Encoder(enc_hook=_from_array)
_event_decoder = msgspec.msgpack.Decoder[Event](Event, dec_hook=_to_array)


def encode(value: object) -> bytes:
    return bytes(lz4.block.compress(_encoder.encode(value)))


def decode_event(payload: bytes) -> Event:
    return _event_decoder.decode(lz4.block.decompress(payload))


def decode(payload: bytes, kind: type[Value]) -> Value:
    return msgspec.msgpack.decode(lz4.block.decompress(payload), type=kind, dec_hook=_to_array)
