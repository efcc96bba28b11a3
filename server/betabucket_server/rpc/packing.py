"""Fills repeated fields from arrays by way of their encoding, so that no row becomes an object."""

import numpy as np
from google.protobuf.message import Message

from betabucket_server.model.arrays.compiler import kernel
from betabucket_server.model.arrays.types import Bytes, Ints

_LENGTH_DELIMITED = 2


def put_texts(message: Message, field: str, rows: Bytes) -> None:
    """Add each row of ASCII, of under 128 characters, to a repeated string."""
    encoded = np.empty((len(rows), 2 + rows.shape[1]), np.uint8)
    encoded[:, 0], encoded[:, 1], encoded[:, 2:] = _key(message, field), rows.shape[1], rows
    message.MergeFromString(encoded.tobytes())


def put_integers(message: Message, field: str, values: Ints) -> None:
    """Add numbers that are not negative to a repeated integer or enum."""
    if len(values):
        message.MergeFromString(_packed(_key(message, field), values).tobytes())


def _key(message: Message, field: str) -> int:
    """It is one byte for the fields numbered up to 15."""
    return int(message.DESCRIPTOR.fields_by_name[field].number) << 3 | _LENGTH_DELIMITED


@kernel
def _packed(key: int, values: Ints) -> Bytes:
    encoded, end = np.empty(6 + 10 * len(values), np.uint8), 6
    for value in values:
        while value > 127:
            encoded[end] = value & 127 | 128
            value, end = value >> 7, end + 1
        encoded[end] = value
        end += 1
    # The length is padded to five bytes, which the encoding allows, so that it can come last.
    encoded[0] = key
    for i in range(5):
        encoded[1 + i] = (end - 6) >> 7 * i & 127 | (128 if i < 4 else 0)
    return encoded[:end]
