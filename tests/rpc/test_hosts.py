import pytest

from betabucket_server.rpc.hosts import is_known_host


@pytest.mark.parametrize(
    "header",
    ["127.0.0.1", "10.1.2.3:8080", "[::1]:80", "localhost:1", "LOCALHOST.", "bandits.test:80"],
)
def test_addresses_localhost_and_given_names_are_known(header):
    assert is_known_host(header, ["Bandits.test"])


@pytest.mark.parametrize(
    "header",
    ["", "page.test", "localhost.page.test", "127.0.0.1.page.test:80", "page.test@127.0.0.1", "::"],
)
def test_any_other_host_is_not(header):
    assert not is_known_host(header, ["bandits.test"])
