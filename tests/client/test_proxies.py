"""Proxy variables apply to other machines, and never to this one."""

import pytest

from betabucket import UnavailableError
from betabucket._transport.channels import is_loopback


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
def test_calls_to_loopback_pass_the_proxy_by(server, connect, asked_of_the_proxy, host):
    with connect(server.address.replace("127.0.0.1", host)) as client:
        feed = client.create_bandit("feed", ["a"])
        with feed.buffered() as buffer:
            buffer.update(feed.select().id, 1)
    assert (buffer.counts, asked_of_the_proxy) == ({"applied": 1}, [])


def test_calls_to_another_machine_go_to_the_proxy(connect, asked_of_the_proxy):
    with connect("bandits.invalid:50051", timeout=0.2) as client:
        for _ in range(50):
            with pytest.raises(UnavailableError):
                client.list_bandits()
            if asked_of_the_proxy:
                break
    assert set(asked_of_the_proxy) == {"bandits.invalid:50051"}


def test_loopback_is_known_however_it_is_written():
    here = ["127.8.0.1:1", "[::1]:1", "[::ffff:127.0.0.1]:1", "0.0.0.0:1", "[::]:1", "127.0.0.1"]
    here += ["LocalHost:1", "localhost", "localhost.:1", "app.localhost:1", "dns:///localhost:1"]
    here += ["dns:localhost:1", "ipv4:127.0.0.1:1,127.0.0.2:1", "ipv6:[::1]:1"]
    elsewhere = ["192.0.2.1:1", "[2001:db8::1]:1", "localhost.invalid:1", "notlocalhost:1"]
    elsewhere += ["127.0.0.1.invalid:1", "dns://127.0.0.1/bandits.invalid:1", "dns:50051"]
    assert list(filter(is_loopback, here + elsewhere)) == here
