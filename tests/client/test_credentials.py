"""Tokens and TLS."""

import traceback

import grpc
import pytest
import trustme

from betabucket import TLS, InvalidRequestError, UnavailableError
from tests.client.relay import Relay


def test_a_token_travels_over_mutual_tls(server, connect, tmp_path):
    authority = trustme.CA()
    identity = authority.issue_cert("127.0.0.1")
    pems = {
        "ca": authority.cert_pem,
        "cert": identity.cert_chain_pems[0],
        "key": identity.private_key_pem,
    }
    for name, pem in pems.items():
        pem.write_to_path(tmp_path / name)
    own = pems["key"].bytes(), pems["cert"].bytes()
    credentials = grpc.ssl_server_credentials([own], pems["ca"].bytes(), require_client_auth=True)

    with Relay(server.address, credentials) as relay:
        tls = TLS(**{name: tmp_path / name for name in pems})
        with connect(relay.address, token="secret", tls=tls) as client:
            assert client.list_bandits() == []
        assert relay.metadata["authorization"] == "Bearer secret"
        with (
            connect(relay.address, tls=True, timeout=0.3) as stranger,
            pytest.raises(UnavailableError),
        ):
            stranger.list_bandits()


@pytest.mark.parametrize(
    "options",
    [{"token": "secret\n"}, {"tls": TLS(cert="alone")}, {"tls": TLS(ca="absent")}, {"timeout": 0}],
)
def test_bad_options_fail_at_once(connect, options):
    with pytest.raises(InvalidRequestError) as raised:
        connect("127.0.0.1:0", **options)
    assert "secret" not in str(raised.value)


@pytest.mark.parametrize("key", ["-----BEGIN hidden", b"-----BEGIN hidden"])
def test_a_key_given_in_place_of_its_path_is_not_echoed(connect, key):
    with pytest.raises(InvalidRequestError, match="cannot read key") as refusal:
        connect("127.0.0.1:1", tls=TLS(cert="client.pem", key=key))
    assert "hidden" not in "".join(traceback.format_exception(refusal.value))
