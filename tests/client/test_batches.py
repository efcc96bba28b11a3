"""Batches of any shape and length."""

import grpc
import numpy as np
import pandas as pd
import pytest

from betabucket import AuthError, InvalidRequestError, ServerError
from tests.client.relay import fail

COLOURS = ["red", "true", None]


@pytest.mark.parametrize(
    "contexts",
    [
        [{"colour": "red", "size": 1}, {"size": 2.0, "colour": True}, None],
        {"size": np.array([1, 2, np.nan]), "colour": COLOURS},
        pd.DataFrame({"size": [1, 2, None], "colour": COLOURS}),
        pd.DataFrame({"size": [1, 2, None], "colour": COLOURS}).convert_dtypes(),
    ],
)
def test_every_shape_of_context_hashes_alike(hashed, contexts):
    as_text = [{"size": "1", "colour": "red"}, {"size": "2", "colour": "true"}, {}]
    expected = [hashed.bucket_of(row) for row in as_text]
    assert hashed.select_batch(contexts).buckets == expected
    assert [hashed.select(row).bucket for row in as_text] == expected


def test_an_undeclared_feature_is_refused_by_row(hashed):
    with pytest.raises(InvalidRequestError, match=r"contexts\[1\]: 'color'"):
        hashed.select_batch([{"colour": "red"}, {"color": "red"}])


def test_hash_buckets_go_by_number_only_in_records_and_posteriors(hashed):
    hashed.record(np.array([0, 7]), ["a", "b"], 4, [1, 2])
    assert hashed.posteriors(0).successes.tolist() == [1, 0]
    with pytest.raises(InvalidRequestError):
        hashed.select(7)


def test_a_batch_longer_than_a_call_is_split_and_its_posteriors_paged(feed):
    users = np.arange(70_000) % 6000
    batch = feed.select_batch(users, candidates=["a"])
    assert batch.buckets == list(map(str, users))
    assert feed.update_batch(batch.ids, 1).counts == {"applied": 70_000}
    assert (len(cells := feed.posteriors()), cells.trials.sum()) == (6000, 70_000)


def test_parts_keep_their_rows_in_place(feed, parts_of_ten):
    feed.configure(exploration_ratio=0.5)
    users = range(35)
    explored = [feed.select(unit=user).explored for user in users]
    lists = [[f"{user}-{place}" for place in range(5)] for user in users]
    pages = feed.rerank_batch(users, lists, slot=5, units=users)
    assert pages.explored == explored
    assert pages.items == [
        (items[:4] + page.arms + items[4:])[:5] for items, page in zip(lists, pages, strict=True)
    ]
    assert list(map(len, feed.select_top_batch(users, 2, units=users).arms)) == [
        2 * each for each in explored
    ]


def test_the_server_may_ask_for_smaller_parts(feed, monkeypatch):
    limits = pytest.importorskip("betabucket_server.model.limits")
    monkeypatch.setattr(limits, "ROWS", 7)
    assert feed.select_batch(range(30)).buckets == list(map(str, range(30)))


def test_long_names_make_short_parts(relay, relayed, feed):
    relayed.bandit("feed").select_batch(["x" * 250] * 9000)
    assert max(request.ByteSize() for request in relay.requests["SelectBatch"]) <= 2**20


def test_a_bad_row_in_a_late_part_has_the_callers_number_and_stores_nothing(windowed, parts_of_ten):
    with pytest.raises(InvalidRequestError, match=r"^candidates\[25\]") as raised:
        windowed.select_batch([None] * 26, candidates=[["a"]] * 25 + [["z"]])
    assert raised.value.rows == [25]
    with pytest.raises(InvalidRequestError, match=r"^successes\[25\]"):
        windowed.record([None] * 26, ["a"] * 26, 1, [1] * 25 + [2])
    assert windowed.posteriors() == []


def test_a_split_record_that_failed_midway_can_be_repeated(relay, relayed, feed, parts_of_ten):
    relay.plan("Record", *[None] * 4, fail(grpc.StatusCode.PERMISSION_DENIED))
    rows = [None] * 25, ["a"] * 25, 1, 0
    with pytest.raises(AuthError):
        relayed.bandit("feed").record(*rows, key="day")
    assert feed.posteriors()[0].trials == 20
    assert feed.record(*rows, key="day")
    assert feed.posteriors()[0].trials == 25


def test_a_failed_split_select_withdraws_its_earlier_parts(relay, relayed, windowed, parts_of_ten):
    relay.plan("SelectBatch", *[None] * 4, fail(grpc.StatusCode.INTERNAL))
    with pytest.raises(ServerError):
        relayed.bandit("windowed").select_batch([None] * 25)
    relayed.close()
    assert windowed.posteriors().pending.sum() == 0
