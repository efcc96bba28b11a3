"""Writes replies in protobuf's JSON form, by writers that are built from the descriptors.

A field that is zero, false or empty is written too, so that a caller need not know the defaults.
Only an optional one that is not set is left out.
"""

import math
from collections.abc import Callable
from typing import Any

import msgspec
from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.message import Message

from betabucket_server.rpc.messages.fields import is_list, is_map

Writer = Callable[[Any], Any]  # from a field's value to what msgspec encodes


def json_serializer(descriptor: Any) -> Callable[[Message], bytes]:
    write, encode = message_writer(descriptor), msgspec.json.encode
    return lambda message: encode(write(message))


def message_writer(descriptor: Any) -> Writer:
    fields = [
        (field.name, field.json_name, field.has_presence, _field_writer(field))
        for field in descriptor.fields
    ]

    def write(message: Message) -> dict[str, Any]:
        written = {}
        for name, json_name, is_optional, write_field in fields:
            if not is_optional or message.HasField(name):
                value = getattr(message, name)
                written[json_name] = write_field(value) if write_field else value
        return written

    return write


def _field_writer(field: Any) -> Writer | None:
    """None for a value that is encoded as it is."""
    write = _value_writer(field.message_type.fields_by_name["value"] if is_map(field) else field)
    if is_map(field):
        return (lambda values: {key: write(values[key]) for key in values}) if write else dict
    if is_list(field):
        return (lambda values: [*map(write, values[:])]) if write else (lambda values: values[:])
    return write


def _value_writer(field: Any) -> Writer | None:
    if field.message_type:
        return message_writer(field.message_type)
    if field.enum_type:
        names = {value.number: value.name for value in field.enum_type.values}
        return lambda number: names.get(number, number)
    return _BY_TYPE.get(field.cpp_type)


def _number(value: float) -> float | str:
    if math.isfinite(value):
        return value
    return "NaN" if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"


_BY_TYPE: dict[int, Writer] = {
    FieldDescriptor.CPPTYPE_DOUBLE: _number,
    FieldDescriptor.CPPTYPE_FLOAT: _number,
    FieldDescriptor.CPPTYPE_INT64: str,  # JavaScript would round it.
    FieldDescriptor.CPPTYPE_UINT64: str,
}
