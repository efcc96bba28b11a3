"""Writes the OpenAPI description of the unary methods, with the proto's comments.

`make protos` runs it, as `generate_openapi.py DESCRIPTOR_SET FILE`.
"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from google.protobuf.descriptor_pb2 import (
    DescriptorProto,
    FieldDescriptorProto,
    FileDescriptorProto,
    FileDescriptorSet,
)

Schema = dict[str, Any]

TEXT: Schema = {"type": "string"}
UINT32: Schema = {"type": "integer", "minimum": 0, "maximum": 2**32 - 1}
INT64: Schema = {"type": ["string", "integer"], "format": "int64"}
SCALARS: dict[str, Schema] = {
    "TYPE_STRING": TEXT,
    "TYPE_BYTES": {"type": "string", "contentEncoding": "base64"},
    "TYPE_BOOL": {"type": "boolean"},
    "TYPE_DOUBLE": {"type": "number", "format": "double"},
    "TYPE_FLOAT": {"type": "number", "format": "float"},
    "TYPE_INT32": {"type": "integer", "format": "int32"},
    "TYPE_UINT32": UINT32,
    "TYPE_FIXED32": UINT32,
    "TYPE_INT64": INT64,
    "TYPE_UINT64": INT64,
}
ABOUT = (
    "Contextual Thompson sampling, in the unary form of the Connect protocol. Requests may spell "
    "fields as the proto does, in snake_case, and may give a NameLists as a list of names, or as "
    "a list of such lists. A number that is not finite is the text NaN, Infinity or -Infinity."
)
TIMEOUT = {
    "name": "Connect-Timeout-Ms",
    "in": "header",
    "description": "The call's deadline, in milliseconds from now.",
    "schema": {"type": "integer", "minimum": 0},
}


def reference(type_name: str, section: str = "schemas") -> Schema:
    return {"$ref": f"#/components/{section}/{type_name.rpartition('.')[2]}"}


def as_json(type_name: str) -> Schema:
    return {"content": {"application/json": {"schema": reference(type_name)}}}


DETAIL = {
    "type": "object",
    "properties": {"type": TEXT, "debug": reference("ErrorDetail"), "value": TEXT},
}
ERROR = {
    "type": "object",
    "description": "Why a call failed. `code` is gRPC's status, in lower case.",
    "required": ["code", "message"],
    "properties": {"code": TEXT, "message": TEXT, "details": {"type": "array", "items": DETAIL}},
}


def field_schema(field: FieldDescriptorProto, message: DescriptorProto) -> Schema:
    for entry in message.nested_type:
        if entry.options.map_entry and field.type_name.endswith(f".{entry.name}"):
            return {"type": "object", "additionalProperties": field_schema(entry.field[1], entry)}
    one = reference(field.type_name) if field.type_name else SCALARS[field.Type.Name(field.type)]
    return {"type": "array", "items": one} if field.label == field.LABEL_REPEATED else one


class Proto:
    """A comment's path is the field numbers and indexes that lead to it in descriptor.proto."""

    def __init__(self, file: FileDescriptorProto) -> None:
        self._file = file
        self._comments = {
            tuple(place.path): " ".join(place.leading_comments.split())
            for place in file.source_code_info.location
        }

    def schemas(self) -> Iterator[tuple[str, Schema]]:
        for index, enum in enumerate(self._file.enum_type):
            path = self._file.ENUM_TYPE_FIELD_NUMBER, index
            lines = [self._comments[path]] + [
                f"- `{value.name}`: {self._comments[*path, enum.VALUE_FIELD_NUMBER, at]}"
                for at, value in enumerate(enum.value)
            ]
            names = [value.name for value in enum.value]
            yield enum.name, TEXT | {"description": "\n".join(lines), "enum": names}
        for index, message in enumerate(self._file.message_type):
            path = self._file.MESSAGE_TYPE_FIELD_NUMBER, index
            properties = {
                field.json_name: field_schema(field, message)
                | {"description": self._comments[*path, message.FIELD_FIELD_NUMBER, at]}
                for at, field in enumerate(message.field)
            }
            schema = {"type": "object", "description": self._comments[path]}
            yield message.name, schema | {"properties": properties, "additionalProperties": False}

    def paths(self) -> Iterator[tuple[str, Schema]]:
        for index, service in enumerate(self._file.service):
            path = self._file.SERVICE_FIELD_NUMBER, index, service.METHOD_FIELD_NUMBER
            for at, method in enumerate(service.method):
                if method.client_streaming or method.server_streaming:
                    continue
                operation = {
                    "operationId": method.name,
                    "tags": [service.name],
                    "description": self._comments[*path, at],
                    "parameters": [reference("Timeout", "parameters")],
                    "requestBody": {"required": True} | as_json(method.input_type),
                    "responses": {
                        "200": {"description": "The reply."} | as_json(method.output_type),
                        "default": reference("Failure", "responses"),
                    },
                }
                yield f"/{self._file.package}.{service.name}/{method.name}", {"post": operation}


def description(protos: list[Proto]) -> Schema:
    return {
        "openapi": "3.1.0",
        "info": {"title": "betabucket", "version": "v1", "description": ABOUT},
        "security": [{}, {"token": []}],
        "paths": dict(path for proto in protos for path in proto.paths()),
        "components": {
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
            "parameters": {"Timeout": TIMEOUT},
            "responses": {"Failure": {"description": "The call failed."} | as_json("Error")},
            "schemas": {"Error": ERROR}
            | dict(schema for proto in protos for schema in proto.schemas()),
        },
    }


if __name__ == "__main__":
    descriptors, output = map(Path, sys.argv[1:])
    files = sorted(
        FileDescriptorSet.FromString(descriptors.read_bytes()).file, key=lambda f: f.name
    )
    text = json.dumps(description([Proto(file) for file in files]), indent=1, ensure_ascii=False)
    output.write_text(text + "\n", "utf-8")
