"""Our readers and writers of JSON, against protobuf's own."""

import json
import math
import random

import pytest
from google.protobuf import json_format
from google.protobuf.message_factory import GetMessageClass

from betabucket.v1 import bandit_service_pb2 as api
from betabucket_server.model.errors import Invalid, OverLimit
from betabucket_server.rpc.messages import json_reading
from betabucket_server.rpc.messages.fields import is_list, is_map
from betabucket_server.rpc.messages.json_reading import json_parser
from betabucket_server.rpc.messages.json_writing import json_serializer
from betabucket_server.rpc.methods.table import all_methods


def some_value(field, rng):
    if field.message_type:
        return some_message(field.message_type, rng)
    if field.enum_type:
        return rng.choice(field.enum_type.values).number
    choices = {
        field.CPPTYPE_STRING: ["", 'é"\n\\😀'],
        field.CPPTYPE_BOOL: [False, True],
        field.CPPTYPE_DOUBLE: [0, -0.1, 1e300, math.nan, math.inf, -math.inf],
        field.CPPTYPE_UINT64: [0, 2**60 + 1],
    }
    return rng.choice(choices.get(field.cpp_type, [0, 2**31 - 1]))


def some_message(descriptor, rng):
    values = {}
    for field in descriptor.fields:
        if is_map(field):
            values[field.name] = {"k": some_value(field.message_type.fields[1], rng)}
        elif is_list(field):
            values[field.name] = [some_value(field, rng) for _ in range(rng.randrange(3))]
        elif rng.random() < 0.8:
            values[field.name] = some_value(field, rng)
    return GetMessageClass(descriptor)(**values)


def test_every_message_is_read_and_written_as_protobuf_does():
    rng = random.Random(1)
    for rpc in [method.rpc for method in all_methods() if not method.rpc.server_streaming]:
        parse, serialize = json_parser(rpc.input_type), json_serializer(rpc.output_type)
        for snake_case in (False, True) * 3:
            request, reply = some_message(rpc.input_type, rng), some_message(rpc.output_type, rng)
            text = json_format.MessageToJson(request, preserving_proto_field_name=snake_case)
            assert str(parse(text.encode())) == str(request)
            expected = json_format.MessageToDict(reply, always_print_fields_with_no_presence=True)
            assert json.loads(serialize(reply)) == expected


def parsed(kind, text):
    return json_parser(kind.DESCRIPTOR)(text.encode())


@pytest.mark.parametrize(
    ("text", "fields"),
    [
        ("", {}),
        ('\ufeff{"bandit": null, "top": "3"}', {"top": 3}),
        ('{"candidates": []}', {"candidates": {}}),
        ('{"candidates": ["a"]}', {"candidates": {"names": ["a"]}}),
        ('{"exclude": [["a", "b"], []]}', {"exclude": {"names": ["a", "b"], "lengths": [2, 0]}}),
    ],
)
def test_what_people_type_means_what_they_think(text, fields):
    assert parsed(api.SelectBatchRequest, text) == api.SelectBatchRequest(**fields)


@pytest.mark.parametrize(
    ("kind", "text", "field"),
    [
        (api.SelectRequest, "{'bandit': 1}", "request"),
        (api.SelectRequest, "[]", "request"),
        (api.SelectRequest, "[" * 100_000, "request"),
        (api.SelectRequest, r'{"segment": "\ud800"}', "request"),
        (api.SelectRequest, '{"segment": 14}', "segment"),
        (api.SelectRequest, '{"exclude": "abc"}', "exclude"),
        (api.SelectRequest, '{"candidates": "a"}', "candidates"),
        (api.SelectRequest, '{"candidates": ["a", ["b"]]}', "candidates.names"),
        (api.SelectRequest, '{"features": {"age": 31}}', "features.age"),
        (api.SelectRequest, '{"request_id": "a", "requestId": "b"}', "request_id"),
        (api.SelectBatchRequest, '{"top": -1}', "top"),
        (api.SelectBatchRequest, '{"top": 1.5}', "top"),
        (api.UpdateRequest, '{"reward": true}', "reward"),
        (api.UpdateRequest, '{"rewrad": null}', "rewrad"),
        (api.SetArmStateRequest, '{"state": "paused"}', "state"),
        (api.SetArmStateRequest, '{"state": []}', "state"),
        (api.CreateBanditRequest, '{"settings": {"halflife": 1}}', "settings.halflife"),
        (api.CreateBanditRequest, '{"buckets": {"segments": {}, "hashed": {}}}', "buckets"),
    ],
    ids=lambda value: str(value)[-30:],
)
def test_a_mistake_is_refused_by_the_name_of_its_field(kind, text, field):
    with pytest.raises(Invalid) as refused:
        parsed(kind, text)
    assert refused.value.field == field


def test_too_many_values_are_refused_before_any_is_decoded(monkeypatch):
    monkeypatch.setattr(json_reading, "MOST_VALUES", 100)
    with pytest.raises(OverLimit):
        parsed(api.UpdateBatchRequest, '{"rewards": [' + "0," * 100)
