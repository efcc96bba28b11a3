"""A decision counts once, at its highest reward, and is never credited to something else."""

import re
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from betabucket import Client, ConflictError, Hashed, InvalidRequestError, Prior, Segments
from betabucket.v1 import types_pb2 as wire
from tests.service.calls import arms_by_name, call, counts, shapes

DAY = 86_400


@pytest.fixture
def feed(client):
    return client.create_bandit("feed", ["a"])


def test_repeated_clicks_count_once(feed):
    ids = feed.select_batch([None] * 8).ids
    assert feed.update_batch(ids + ids[:2], 1).statuses == ["applied"] * 8 + ["duplicate"] * 2
    assert shapes(feed) == (9, 1)


@pytest.mark.parametrize("window", [None, 60])
def test_a_click_turns_a_showing_into_a_success(server, client, window):
    feed = client.create_bandit("feed", ["a"], attribution_window=window)
    ids = feed.select_batch([None] * 10).ids
    feed.update_batch(ids, 0)
    feed.update_batch(ids[:3], 1)
    server.advance(63)
    assert shapes(feed) == (4, 8)


def test_the_highest_reward_stands_in_any_order(feed):
    id = feed.select().id
    statuses = feed.update_batch([id] * 5, [0.25, 0, 0.75, 0.5, 0.75]).statuses
    assert statuses == ["applied", "duplicate", "applied", "duplicate", "duplicate"]
    assert counts(feed) == (1, 0.75, 0)


def test_a_decision_never_updated_counts_as_nothing(server, feed):
    feed.select()
    server.advance(4 * DAY)
    assert len(feed.posteriors()) == 0


def test_one_reward_from_sixteen_threads_and_after_a_restart_counts_once(server, feed):
    id = feed.select().id

    def report(_):
        return call(server, "Update", bandit="feed", id=id, reward=1).status

    with ThreadPoolExecutor(16) as threads:
        statuses = Counter(threads.map(report, range(16)))
    assert statuses == {wire.UPDATE_STATUS_APPLIED: 1, wire.UPDATE_STATUS_DUPLICATE: 15}
    server.restart()
    assert feed.update(id, 1) == "duplicate"
    assert counts(feed) == (1, 1, 0)


def test_three_clients_lose_no_update_through_a_restart(server, feed):
    def work(_):
        with Client(server.address, timeout=30) as own:
            bandit = own.bandit("feed")
            for _ in range(100):
                bandit.update_batch(bandit.select_batch([None] * 10).ids, 1)

    with ThreadPoolExecutor(3) as threads:
        list(threads.map(work, range(3)))
    server.restart()
    assert counts(feed) == (3000, 3000, 0)


def test_a_restart_in_mid_run_changes_nothing(server, client):
    settings = {"attribution_window": 60, "graduate_after": 30, "half_life": 600}
    feed = client.create_bandit("feed", list("abcd"), prior=Prior(2, 9), **settings)
    feed.update_batch(feed.select_batch(["x"] * 40, candidates=["a", "b"]).ids[::2], 0.5)
    server.advance(70)
    feed.pause_arms(["c"])
    feed.configure(max_arm_share=0.9)
    feed.select_batch(["y"] * 31, candidates=["d"])
    before = feed.posteriors(), feed.arms(), feed.info()
    for _ in ("from the journal", "from a snapshot"):
        server.restart()
        assert (feed.posteriors(), feed.arms(), feed.info()) == before
        server.live("feed").save_snapshot()


def test_an_id_is_short_and_safe_in_a_url(feed):
    ids = feed.select_batch([None] * 200).ids
    assert len(set(ids)) == 200
    assert all(re.fullmatch(r"[\w-]{1,48}", id, re.ASCII) for id in ids)


def test_altered_and_made_up_ids_are_unknown_and_spoil_no_other_row(feed):
    id = feed.select().id
    altered = [id[:i] + "AB"[id[i] == "A"] + id[i + 1 :] for i in range(len(id))]
    wrong = [*altered, "", id[:-1], id + "A", "A" * len(id), "_" * len(id), "é" * len(id)]
    assert feed.update_batch([*wrong, id], 1).statuses == ["unknown"] * len(wrong) + ["applied"]
    assert counts(feed) == (1, 1, 0)


def test_ids_of_another_bandit_or_a_deleted_namesake_are_unknown(client, feed):
    other = client.create_bandit("other", ["a"])
    id, _ = feed.select().id, other.select()
    client.delete_bandit("feed")
    feed = client.create_bandit("feed", ["a"])
    feed.select()
    assert (other.update(id, 1), feed.update(id, 1)) == ("unknown", "unknown")


@pytest.mark.parametrize("buckets", [Segments(), Segments(["x", "y"])])
def test_a_forgotten_segments_id_is_not_credited_to_its_successor(client, buckets):
    feed = client.create_bandit("feed", ["a"], buckets)
    old, kept = feed.select_batch(["x", "y"]).ids
    feed.record(["x"], ["a"], 5, 2)
    feed.forget_segments(["x", "never seen"])
    feed.select("x")
    assert feed.update_batch([old, kept], 1).statuses == ["unknown", "applied"]
    assert [row.bucket for row in feed.posteriors()] == ["y"]


def test_successes_never_exceed_trials_after_a_segment_is_forgotten(feed):
    feed.record(["x", "y"], ["a", "a"], 1, [0.1, 0.3])
    feed.forget_segments(["y"])
    feed.forget_segments(["x"])
    assert (feed.arms()[0].trials, feed.arms()[0].successes) == (0, 0)


def test_an_id_can_be_updated_to_the_end_of_the_horizon_it_was_made_under(server, feed):
    first, second = feed.select_batch([None] * 2).ids
    feed.configure(update_horizon=1)
    server.advance(3 * DAY)
    assert feed.update(first, 1) == "applied"
    server.advance(0.001)
    assert feed.update(second, 1) == "late"
    server.advance(DAY)
    assert feed.update(first, 1) == "late"
    assert counts(feed) == (1, 1, 0)


def test_more_successes_than_trials_are_refused_whole(feed):
    with pytest.raises(InvalidRequestError) as refusal:
        feed.record([None] * 2, ["a"] * 2, [5, 8], [1, 10])
    assert (refusal.value.field, refusal.value.rows) == ("successes", [1])
    assert len(feed.posteriors()) == 0


def test_a_record_key_counts_once_for_a_day(server, feed):
    def record(key, **options):
        return feed.record([None], ["a"], 10, 2, key=key, **options)

    assert record("import")
    assert record("kept", keep_key=True)
    server.restart(after=DAY)
    assert not record("import")
    with pytest.raises(ConflictError):
        feed.record([None], ["a"], 11, 2, key="import")
    server.advance(DAY)
    assert record("import")
    assert not record("kept")
    assert counts(feed) == (30, 6, 0)


def test_history_goes_to_hash_buckets_by_number_and_is_no_exposure(client):
    feed = client.create_bandit("feed", ["a"], Hashed(["word"], 1000), graduate_after=5)
    feed.record([784], ["a"], 100, 7)
    assert shapes(feed, context={"word": "foo"}) == (8, 94)
    arm = arms_by_name(feed)["a"]
    assert (arm.state, arm.exposures, arm.first_shown_at) == ("active", 0, None)
