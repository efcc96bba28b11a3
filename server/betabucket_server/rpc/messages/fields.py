"""The kinds of field that a descriptor does not tell alike in every version of protobuf."""

from typing import Any

from google.protobuf.message_factory import GetMessageClass


def is_map(field: Any) -> bool:
    return bool(field.message_type and field.message_type.GetOptions().map_entry)


def is_list(field: Any) -> bool:
    return hasattr(getattr(GetMessageClass(field.containing_type)(), field.name), "append")
