"""What a web page may do, and how much time and memory a sender may take."""

import gzip
import socket
from contextlib import closing, suppress
from http.client import parse_headers

import pytest

from betabucket_server.model import limits
from betabucket_server.rpc.http_front import connection
from tests.cli.jobs import wait_until
from tests.operating import PATIENCE
from tests.rpc.http_front.calling import accepted, call, connect, connections_of, reply, send

HEAD = b"POST /betabucket.v1.BanditService/ListBandits HTTP/1.1\r\nhost: localhost\r\n"
JSON_HEAD = HEAD + b"content-type: application/json\r\n"


def having_sent(server, data):
    sender = socket.create_connection(("127.0.0.1", server.running.http.address.port), PATIENCE)
    with suppress(ConnectionError):
        sender.sendall(data)
    return closing(sender)


def is_closed_unanswered(sender):
    with suppress(ConnectionError):
        return sender.recv(1) == b""
    return True


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"content-type": "text/plain"}, 415),
        ({"content-type": "text/plain; application/json"}, 415),
        ({"content-type": "application/x-www-form-urlencoded"}, 415),
        ({"origin": "http://page.test"}, 403),
        ({"host": "page.test:8080"}, 403),
        ({"host": "bandits.test:8080", "content-type": "Application/JSON; charset=utf-8"}, 200),
    ],
)
def test_only_a_request_that_no_page_could_make_is_run(server, client, headers, status):
    assert call(server, "CreateBandit", {"bandit": "feed"}, headers)[0] == status
    assert client.list_bandits() == ["feed"] * (status == 200)


@pytest.mark.parametrize("verb", ["OPTIONS", "GET"])
def test_no_reply_gives_a_page_leave(server, verb):
    with closing(connect(server)) as http:
        send(http, "ListBandits", None, verb=verb)
        response = http.getresponse()
    assert response.status == 405
    assert "access-control" not in str(response.headers).lower()


@pytest.mark.parametrize("form", ["plain", "chunked", "gzip"])
def test_a_body_is_bounded_however_it_is_sent(server, monkeypatch, form):
    monkeypatch.setattr(limits, "MESSAGE_BYTES", 100_000)
    for size, status in ((100_000, 200), (100_001, 429)):
        body = b"{}".ljust(size)
        sent = {"plain": body, "chunked": iter([body]), "gzip": gzip.compress(body)}[form]
        headers = {"content-encoding": "gzip"} if form == "gzip" else {}
        assert call(server, "ListBandits", sent, headers)[0] == status


@pytest.mark.parametrize(
    "data",
    [HEAD + b"long: " + b"x" * 100_000, HEAD + b"many: x\r\n" * 300, (HEAD + b"\r\n") * 300],
    ids=["a long header", "many headers", "a long pipeline"],
)
def test_a_sender_of_endless_heads_is_cut_off(server, monkeypatch, data):
    monkeypatch.setattr(connection, "SENDING_SECONDS", 2 * PATIENCE)
    with having_sent(server, data) as sender:
        assert is_closed_unanswered(sender)


def test_a_short_pipeline_is_answered_in_order_and_its_connection_goes_on(server):
    good, bad = (JSON_HEAD + b"content-length: 2\r\n\r\n" + body for body in (b"{}", b"[]"))

    def next_status():
        status = int(replies.readline().split()[1])
        replies.read(int(parse_headers(replies)["content-length"]))
        return status

    with having_sent(server, good + bad + good) as sender, sender.makefile("rb") as replies:
        assert [next_status() for _ in range(3)] == [200, 400, 200]
        sender.sendall(bad)
        assert next_status() == 400


def test_slow_senders_hold_up_nobody_and_are_cut_off(server, monkeypatch):
    monkeypatch.setattr(connection, "SENDING_SECONDS", PATIENCE)
    with (
        having_sent(server, HEAD) as in_head,
        having_sent(server, JSON_HEAD + b"content-length: 9\r\n\r\n{") as in_body,
    ):
        assert call(server, "ListBandits", {})[0] == 200
        wait_until(lambda: not server.running.lanes["other"].calls)
        monkeypatch.setattr(connection, "SENDING_SECONDS", 0)
        assert is_closed_unanswered(in_head)
        assert is_closed_unanswered(in_body)


def test_a_slow_large_body_gives_way_to_another(server, monkeypatch):
    monkeypatch.setattr(connection, "HELD_BYTES", 1_000_000)
    monkeypatch.setattr(connection, "READING_PATIENCE", PATIENCE)
    monkeypatch.setattr(connection, "SENDING_SECONDS", 3 * PATIENCE)
    large = b"{}".ljust(900_000)
    with having_sent(server, JSON_HEAD + b"content-length: 999999\r\n\r\n" + large) as slow:
        (held,) = wait_until(lambda: [c for c in list(connections_of(server)) if c.received > 9e5])
        assert call(server, "ListBandits", large)[0] == 429
        held.since -= PATIENCE + 1
        assert call(server, "ListBandits", large)[0] == 200
        assert is_closed_unanswered(slow)


def test_a_new_connection_takes_the_place_of_the_one_idle_longest(server, monkeypatch):
    wait_until(lambda: not connections_of(server))
    monkeypatch.setattr(connection, "MOST_CONNECTIONS", 2)
    oldest, *others = (accepted(server) for _ in range(3))
    assert is_closed_unanswered(oldest.sock)
    oldest.close()
    for http in others:
        send(http, "ListBandits", {})
        assert reply(http)[0] == 200


def test_an_idle_connection_is_closed(server, monkeypatch):
    with closing(accepted(server)) as http:
        monkeypatch.setattr(connection, "IDLE_SECONDS", 0)
        assert is_closed_unanswered(http.sock)
