from collections.abc import Mapping, Sequence

import pytest
from google.protobuf.message_factory import GetMessageClass

from betabucket_server.rpc.methods import table
from tests.servers import LocalServer


def test_a_server_does_not_start_while_an_rpc_has_no_entry(tmp_path, monkeypatch):
    monkeypatch.delitem(table._METHODS, "ListBandits")
    with pytest.raises(TypeError, match="ListBandits, but no handler"):
        LocalServer(tmp_path)


def test_an_rpc_cannot_be_declared_twice():
    with pytest.raises(TypeError, match="declared twice"):
        table.method("DeleteBandit", table.Role.READ)(print)


def test_every_repeated_field_of_a_request_has_a_limit():
    for method in table.all_methods():
        request = GetMessageClass(method.rpc.input_type)()
        values = {name: getattr(request, name) for name in method.rpc.input_type.fields_by_name}
        repeated = {name for name, value in values.items() if isinstance(value, Sequence | Mapping)}
        texts = {name for name, value in values.items() if isinstance(value, str | bytes)}
        bounded_by_items = {"scores"}
        assert set(method.sizes) == repeated - texts - bounded_by_items, method.path
