"""Reads requests from protobuf's JSON form, by readers that are built from the descriptors.

`json_format` visits each value of a column in Python, which is too slow for a call or a batch.
"""

from codecs import BOM_UTF8
from collections.abc import Callable
from difflib import get_close_matches
from typing import Annotated, Any

import msgspec
from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.message import Message
from google.protobuf.message_factory import GetMessageClass

from betabucket.v1.types_pb2 import NameLists
from betabucket_server.model import limits
from betabucket_server.model.errors import ECHOED_CHARACTERS, Invalid, quoted
from betabucket_server.rpc.messages.fields import is_list, is_map

Reader = Callable[[Any], Any]  # from decoded JSON to what a message's constructor takes

MOST_VALUES = 2_500_000  # Each becomes a Python object before its field's limit can be checked.

_TYPES: dict[int, Any] = {
    FieldDescriptor.CPPTYPE_STRING: str,
    FieldDescriptor.CPPTYPE_BOOL: bool,
    FieldDescriptor.CPPTYPE_DOUBLE: float,
    FieldDescriptor.CPPTYPE_FLOAT: float,
    FieldDescriptor.CPPTYPE_INT32: Annotated[int, msgspec.Meta(ge=-(2**31), lt=2**31)],
    FieldDescriptor.CPPTYPE_UINT32: Annotated[int, msgspec.Meta(ge=0, lt=2**32)],
    FieldDescriptor.CPPTYPE_INT64: Annotated[int, msgspec.Meta(ge=-(2**63), le=2**63 - 1)],
    FieldDescriptor.CPPTYPE_UINT64: Annotated[int, msgspec.Meta(ge=0, le=2**63 - 1)],
}


def json_parser(descriptor: Any) -> Callable[[bytes], Message]:
    """Give a function that reads such a message, or raises a refusal that names the field."""
    read = _message_reader(descriptor, "")

    def parse(payload: bytes) -> Message:
        if len(payload) > MOST_VALUES:
            values = sum(map(payload.count, b",[{"))
            limits.within("request", values, MOST_VALUES, "values", "send fewer at a time")
        try:
            decoded = msgspec.json.decode(payload.removeprefix(BOM_UTF8) or b"{}")
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            raise Invalid("request", str(error)) from None
        request: Message = read(decoded)
        return request

    return parse


def _message_reader(descriptor: Any, path: str) -> Reader:
    build, prefix = GetMessageClass(descriptor), path and f"{path}."
    readers: dict[str, tuple[str, Reader]] = {}
    for field in descriptor.fields:
        reader = _field_reader(field, prefix + field.name)
        readers[field.name] = readers[field.json_name] = field.name, reader
    oneofs = [[field.name for field in oneof.fields] for oneof in descriptor.oneofs]
    oneofs = [names for names in oneofs if len(names) > 1]

    def read(given: Any) -> Message:
        if type(given) is not dict:
            raise Invalid(path or "request", f"give an object, with {_fields_of(descriptor)}")
        values = {}
        for key, value in given.items():
            if key not in readers:
                raise _unknown_field(descriptor, prefix, key)
            name, read_field = readers[key]
            if name in values:
                raise Invalid(prefix + name, "it is given twice, in two spellings")
            if value is not None:
                values[name] = read_field(value)
        for names in oneofs:
            if len(values.keys() & names) > 1:
                raise Invalid(path or "request", f"give only one of {', '.join(names)}")
        return build(**values)

    if descriptor is NameLists.DESCRIPTOR:
        return lambda given: read(_from_plain_lists(given) if type(given) is list else given)
    return read


def _from_plain_lists(given: list[Any]) -> dict[str, Any]:
    """Callers may write a `NameLists` as it is thought of: one list, or a list for each row."""
    if given and all(type(row) is list for row in given):
        return {"names": [name for row in given for name in row], "lengths": [*map(len, given)]}
    return {"names": given}


def _field_reader(field: Any, path: str) -> Reader:
    if is_map(field):
        return _map_reader(field.message_type.fields_by_name["value"], path)
    if field.message_type:
        read = _message_reader(field.message_type, path)
    elif field.enum_type:
        read = _enum_reader(field.enum_type, path)
    else:
        kind = bytes if field.type == field.TYPE_BYTES else _TYPES[field.cpp_type]
        # A number may be written as text, as 64-bit integers and NaN always are.
        return _converter(list[kind] if is_list(field) else kind, path, strict=kind in (str, bool))  # type: ignore[valid-type]
    as_list = _converter(list, path)
    return (lambda given: [read(each) for each in as_list(given)]) if is_list(field) else read


def _map_reader(value_field: Any, path: str) -> Reader:
    as_object, read_value = _converter(dict, path), _field_reader(value_field, path)

    def read(given: Any) -> dict[str, Any]:
        values = {}
        for key, value in as_object(given).items():
            try:
                values[key] = read_value(value)
            except Invalid as error:
                text = str(error).removeprefix(f"{path}: ")
                raise Invalid(f"{path}.{key[:ECHOED_CHARACTERS]}", text) from None
        return values

    return read


def _enum_reader(enum: Any, path: str) -> Reader:
    def read(given: Any) -> Any:
        known = {str: enum.values_by_name, int: enum.values_by_number}.get(type(given), ())
        if given not in known:
            raise Invalid(path, f"use one of {', '.join(each.name for each in enum.values[1:])}")
        return given

    return read


def _converter(kind: Any, path: str, strict: bool = True) -> Reader:
    def read(given: Any) -> Any:
        try:
            return given if type(given) is kind else msgspec.convert(given, kind, strict=strict)
        except msgspec.ValidationError as error:
            raise Invalid(path, str(error)) from None

    return read


def _unknown_field(descriptor: Any, prefix: str, key: str) -> Invalid:
    key = key[: ECHOED_CHARACTERS + 1]
    close = get_close_matches(key, [field.json_name for field in descriptor.fields], 1)
    advice = f"did you mean {close[0]!r}?" if close else f"it has {_fields_of(descriptor)}"
    return Invalid(prefix + key, f"{descriptor.name} has no field {quoted(key)}; {advice}")


def _fields_of(descriptor: Any) -> str:
    return ", ".join(field.json_name for field in descriptor.fields) or "no fields"
