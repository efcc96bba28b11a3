"""Lost replies, absent servers and replicas."""

import threading
import time
from types import SimpleNamespace

import grpc
import pytest

from betabucket import (
    BufferFullError,
    InvalidRequestError,
    NotFoundError,
    UnavailableError,
    UsageError,
)
from betabucket._transport import calls
from betabucket._transport.outbox import Outbox, close_all
from tests.client.relay import Relay, fail


@pytest.mark.parametrize("code", [grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.RESOURCE_EXHAUSTED])
def test_a_retried_update_carries_its_first_time(relay, relayed, feed, code):
    relay.plan("Update", fail(code))
    before = time.time()
    relayed.bandit("feed").update(feed.select().id, 1)
    first, second = relay.requests["Update"]
    assert first.occurred_at == 0
    assert before <= second.occurred_at <= time.time()
    assert feed.posteriors().trials.sum() == 1


@pytest.mark.parametrize("method", ["Update", "UpdateBatch"])
def test_a_retried_total_does_not_undo_a_later_one(relay, relayed, feed, method):
    id, through = feed.select().id, relayed.bandit("feed")

    def refund_and_lose_the_reply(call):
        feed.update(id, 1, value=30)
        fail()(call)

    relay.plan(method, refund_and_lose_the_reply)
    if method == "Update":
        through.update(id, 1, value=100)
    else:
        through.update_batch([id], 1, values=100)
    assert len(relay.requests[method]) == 2
    assert feed.posteriors().values.sum() == 30


def test_a_retried_select_withdraws_the_lost_attempts(relay, relayed, windowed):
    relay.plan("Select", fail(), fail())
    decision = relayed.bandit("windowed").select()
    relayed.close()
    assert len({request.request_id for request in relay.requests["Select"]}) == 3
    assert {cell.arm: cell.pending for cell in windowed.posteriors() if cell.pending} == {
        decision.arm: 1
    }


def test_a_retried_record_or_delete_succeeds_once(relay, relayed, feed):
    relay.plan("Record", fail())
    relay.plan("DeleteBandit", fail())
    assert relayed.bandit("feed").record([None], ["a"], 5, 1)
    assert feed.posteriors().trials.sum() == 5
    relayed.delete_bandit("feed")
    assert relayed.list_bandits() == []


def test_a_slow_server_gives_the_fallback_and_learns_nothing(relay, relayed, windowed):
    hold = relay.hold("Select")
    decision = relayed.bandit("windowed").select(fallback="a", timeout=0.3)
    assert (decision.arm, decision.id, decision.fell_back) == ("a", None, True)
    assert hold.reached.wait(10)
    relayed.close()
    assert windowed.posteriors().pending.sum() == 0


def test_a_fallback_hides_no_mistake(feed):
    with pytest.raises(InvalidRequestError):
        feed.select(candidates=["z"], fallback="a")


def test_a_client_survives_a_restart(server, feed):
    decision = feed.select()
    server.stop()
    with pytest.raises(UnavailableError, match=server.address):
        feed.update(decision.id, 1, timeout=0.2)
    server.start()
    # Before 1.80, gRPC notices only every five seconds that a connection has been made.
    assert feed.update(decision.id, 1, timeout=4) == "applied"


def test_replicas_share_the_calls_and_cover_for_each_other(server, relay, connect, feed):
    with connect([relay.address, server.address]) as client:
        bandit = client.bandit("feed")
        assert all(bandit.select().arm for _ in range(10))
        assert len(relay.requests["Select"]) == 5
        relay.server.stop(0).wait()
        assert all(bandit.select().arm for _ in range(10))


@pytest.mark.parametrize(("seconds_lost", "tried_first"), [(0.01, {"a:1", "b:1"}), (5, {"b:1"})])
def test_a_replica_that_hung_is_avoided_for_longer(monkeypatch, seconds_lost, tried_first):
    clock = SimpleNamespace(monotonic=lambda: 100)
    monkeypatch.setattr(calls, "time", clock)
    both = calls.Replicas(["a:1", "b:1"])
    both.avoid(both.in_order()[0], seconds_lost)
    clock.monotonic = lambda: 115
    assert {both.in_order()[0].address for _ in range(2)} == tried_first


def test_an_unhealthy_replica_is_the_last_resort(server, relay, connect, feed):
    pytest.importorskip("grpc_health")
    from grpc_health.v1 import health, health_pb2, health_pb2_grpc

    with Relay(server.address) as unhealthy:
        status = health.HealthServicer()
        status.set("", health_pb2.HealthCheckResponse.NOT_SERVING)
        health_pb2_grpc.add_HealthServicer_to_server(status, unhealthy.server)
        with connect([unhealthy.address, relay.address]) as client:
            bandit = client.bandit("feed")
            assert all(bandit.select().arm for _ in range(4))
            assert not unhealthy.requests
            relay.server.stop(0).wait()
            assert bandit.select().arm


def test_a_buffer_keeps_rewards_and_their_times_through_an_outage(server, windowed):
    server.clock.time = max(server.clock.time, time.time())
    ids = windowed.select_batch([None] * 3).ids
    server.stop()
    with windowed.buffered(capacity=2) as buffer:
        buffer.update(ids[0], 1)
        buffer.update(ids[1], 1)
        with pytest.raises(BufferFullError):
            buffer.update(ids[2], 1)
        with pytest.raises(UnavailableError):
            buffer.flush(timeout=0.05)
        server.restart(after=600)
    assert (buffer.counts, buffer.dropped) == ({"applied": 2}, 0)


def test_a_buffer_can_be_flushed_and_closed(feed):
    first, second = feed.select_batch([None, None]).ids
    buffer = feed.buffered()
    buffer.update(first, 1)
    buffer.flush()
    assert (buffer.pending, feed.posteriors().trials.sum()) == (0, 1)
    buffer.update(second, 1)
    buffer.close()
    assert buffer.counts == {"applied": 2}
    with pytest.raises(UsageError, match="closed"):
        buffer.update(second, 1)


def test_closing_the_client_sends_what_is_buffered(server, connect, feed):
    with connect(server.address) as other:
        other.bandit("feed").buffered().update(feed.select().id, 1)
    assert feed.posteriors().successes.sum() == 1


def test_a_buffer_never_drops_in_silence(client, feed, caplog):
    dropped = []
    with feed.buffered(
        on_drop=lambda updates, error: dropped.append((updates, type(error)))
    ) as buffer:
        client.delete_bandit("feed")
        buffer.update("id", 1, value=30, occurred_at=5)
    assert dropped == [([("id", 1, 5)], NotFoundError)]
    assert dropped[0][0][0].value == 30
    assert "dropped 1" in caplog.text


def test_outboxes_that_close_together_share_one_grace():
    over, given_up = threading.Event(), []
    outboxes = [
        Outbox(lambda _: over.wait(), lambda items, _: given_up.extend(items), capacity=1, grace=1)
        for _ in range(3)
    ]
    allowed = []
    for number, outbox in enumerate(outboxes):
        outbox.put(number)
        outbox.flush = lambda timeout, flush=outbox.flush: (allowed.append(timeout), flush(timeout))
    close_all(outboxes)
    over.set()
    assert given_up == [0, 1, 2]
    assert max(allowed[1:]) <= 0


def test_what_is_being_given_up_is_not_given_up_again_by_closing():
    given_up, giving_up, closed = [], threading.Event(), threading.Event()

    def refuse(_):
        raise NotFoundError("gone")

    def give_up_slowly(items, error):
        given_up.extend(items)
        giving_up.set()
        if isinstance(error, NotFoundError):
            closed.wait(20)

    outbox = Outbox(refuse, give_up_slowly, capacity=2, grace=0)
    outbox.put("refused")
    assert giving_up.wait(20)
    outbox.put("unsent")
    outbox.close()
    closed.set()
    assert given_up == ["refused", "unsent"]
