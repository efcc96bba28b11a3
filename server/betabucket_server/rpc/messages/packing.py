"""Fills repeated fields from arrays by way of their encoding, so that no row becomes an object.

For 1,000 integers this takes a quarter of the time of `extend`. On the wire, a string or a run
of packed integers is varint(field number << 3 | 2), varint(length in bytes), and the bytes.
"""

import numpy as np
from google.protobuf.message import Message

from betabucket_server.model.arrays.compiler import inlined, kernel
from betabucket_server.model.arrays.types import Bytes, Ints

_LENGTH_DELIMITED = 2
_VARINT_BYTES = 10  # at most


def put_texts(message: Message, field: str, rows: Bytes) -> None:
    """Add each row of ASCII to a repeated string. Those that are shorter end in zeros."""
    message.MergeFromString(_texts(_key(message, field), np.ascontiguousarray(rows)).tobytes())


def put_integers(message: Message, field: str, values: Ints) -> None:
    """Add numbers that are not negative to a repeated integer or enum."""
    if len(values):
        message.MergeFromString(_integers(_key(message, field), values).tobytes())


def _key(message: Message, field: str) -> int:
    return int(message.DESCRIPTOR.fields_by_name[field].number) << 3 | _LENGTH_DELIMITED


@kernel
def _texts(key: int, rows: Bytes) -> Bytes:
    encoded, end = np.empty(len(rows) * (2 * _VARINT_BYTES + rows.shape[1]), np.uint8), 0
    for row in range(len(rows)):
        length = rows.shape[1]
        while length and rows[row, length - 1] == 0:
            length -= 1
        end = _put_varint(encoded, _put_varint(encoded, end, key), length)
        for i in range(length):
            encoded[np.uint64(end + i)] = rows[row, i]
        end += length
    return encoded[:end]


@kernel
def _integers(key: int, values: Ints) -> Bytes:
    encoded, length = np.empty(_VARINT_BYTES * (2 + len(values)), np.uint8), 0
    for value in values:  # once for the length, which comes first
        length = _put_varint(encoded, length, value)
    end = _put_varint(encoded, _put_varint(encoded, 0, key), length)
    for value in values:
        end = _put_varint(encoded, end, value)
    return encoded[:end]


@inlined
def _put_varint(encoded: Bytes, end: int, value: int) -> int:
    """Seven bits to a byte, lowest first. The top bit says that another byte follows."""
    while value > 127:
        encoded[end] = value & 127 | 128
        value, end = value >> 7, end + 1
    encoded[end] = value
    return end + 1
