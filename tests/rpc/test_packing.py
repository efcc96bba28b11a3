import numpy as np
import pytest
from google.protobuf.descriptor_pb2 import FileDescriptorProto
from google.protobuf.descriptor_pool import DescriptorPool
from google.protobuf.message_factory import GetMessageClass

from betabucket._wire.columns import put_doubles
from betabucket_server.rpc.messages.packing import put_integers, put_texts

NUMBERS = [1, 15, 16, 2047, 2048, 2**29 - 1]  # either side of where a key grows by a byte


def message_with(number, kind):
    field = {"name": "values", "number": number, "label": "LABEL_REPEATED", "type": kind}
    message = {"name": "Row", "field": [field]}
    pool = DescriptorPool()
    pool.Add(FileDescriptorProto(name="row.proto", syntax="proto3", message_type=[message]))
    return GetMessageClass(pool.FindMessageTypeByName("Row"))()


@pytest.mark.parametrize("number", NUMBERS)
def test_texts_of_any_length_go_into_any_field(number):
    message, expected = message_with(number, "TYPE_STRING"), []
    for length in (0, 40, 127, 128, 1500, 20_000):
        rows = np.random.default_rng(length).integers(33, 127, (3, length), np.uint8)
        put_texts(message, "values", rows)
        put_texts(message, "values", rows[:0])
        expected += [row.tobytes().decode() for row in rows]
    assert message.values == expected


@pytest.mark.parametrize("number", NUMBERS)
def test_integers_of_any_size_go_into_any_field(number):
    message, expected = message_with(number, "TYPE_UINT64"), []
    for values in ([], [0, 127, 128, 2**32, 2**63 - 1], [1] * 127, [1] * 128, range(70_000)):
        put_integers(message, "values", np.array(values, np.int64))
        expected += values
    assert message.values == expected


@pytest.mark.parametrize("number", NUMBERS)
def test_the_client_packs_doubles_into_any_field(number):
    message, expected = message_with(number, "TYPE_DOUBLE"), []
    for count in (0, 15, 16, 3000):  # 16 take 128 bytes, a length of two bytes
        values = np.random.default_rng(count).random(count)
        put_doubles(message, "values", values)
        expected += values.tolist()
    assert message.values == expected
