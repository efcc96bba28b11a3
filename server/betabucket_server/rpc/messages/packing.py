"""Fills repeated fields from arrays by way of their encoding, so that no row becomes an object.

For 1,000 integers this takes a quarter of the time of `extend`. On the wire, a string or a run
of packed integers is varint(field number << 3 | 2), varint(length in bytes), and the bytes.
"""

from functools import lru_cache

import numpy as np
from google.protobuf.message import Message

from betabucket_server.model.arrays.compiler import kernel
from betabucket_server.model.arrays.types import Bytes, Ints

_LENGTH_DELIMITED = 2


def put_texts(message: Message, field: str, rows: Bytes) -> None:
    """Add each row of ASCII to a repeated string. Those that are shorter end in zeros."""
    if not rows[:, -1:].all():
        getattr(message, field).extend(row.tobytes().rstrip(b"\0") for row in rows)
        return
    header = _header(message.DESCRIPTOR.fields_by_name[field].number, rows.shape[1])
    encoded = np.empty((len(rows), len(header) + rows.shape[1]), np.uint8)
    encoded[:, : len(header)], encoded[:, len(header) :] = header, rows
    message.MergeFromString(encoded.tobytes())


def put_integers(message: Message, field: str, values: Ints) -> None:
    """Add numbers that are not negative to a repeated integer or enum."""
    if len(values):
        packed = _varints(values)
        header = _header(message.DESCRIPTOR.fields_by_name[field].number, len(packed))
        message.MergeFromString(header.tobytes() + packed.tobytes())


@lru_cache(maxsize=1024)
def _header(field_number: int, length: int) -> Bytes:
    return _varints(np.array([field_number << 3 | _LENGTH_DELIMITED, length]))


@kernel
def _varints(values: Ints) -> Bytes:
    """Seven bits to a byte, lowest first. The top bit says that another byte follows."""
    encoded, end = np.empty(10 * len(values), np.uint8), 0
    for value in values:
        while value > 127:
            encoded[end] = value & 127 | 128
            value, end = value >> 7, end + 1
        encoded[end] = value
        end += 1
    return encoded[:end]
