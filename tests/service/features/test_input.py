"""What a bandit with Features accepts and refuses, and what its ids carry."""

import math
from concurrent.futures import ThreadPoolExecutor

import grpc
import numpy as np
import pandas as pd
import pytest

from betabucket import (
    Features,
    Hashed,
    InvalidRequestError,
    LimitExceededError,
    Prior,
)
from betabucket.v1 import types_pb2 as wire
from betabucket_server.model import limits
from tests.replicas import totals
from tests.service.calls import call
from tests.service.features.feeds import (
    FEATURES,
    IOS,
    WEB,
    codes_in,
)


def test_an_id_with_eight_features_is_under_100_characters(client):
    feed = client.create_bandit("feed", ["a"], Features(list("abcdef"), numbers=["x", "y"]))
    assert len(feed.select().id) == 81


def test_an_id_whose_codes_were_altered_is_unknown(feed):
    ios, web = feed.select(IOS).id, feed.select(WEB).id
    assert feed.update_batch([ios[:41] + web[41:], ios[1:41]], 1).counts == {"unknown": 2}


def test_every_shape_of_contexts_gives_the_same_codes(server, feed):
    rows = [{"device": "ios", "country": 49, "age": 31.5}, {"age": 7}, {"device": "web"}]
    frame = pd.DataFrame(rows)
    shapes = [rows, frame, frame.convert_dtypes(), frame.to_dict("list")]
    codes = [codes_in(server, feed.select_batch(shape).ids) for shape in shapes]
    assert codes == [codes_in(server, [feed.select(row).id for row in rows])] * len(shapes)


@pytest.mark.parametrize(
    ("context", "named"),
    [
        ({"colour": "red"}, "colour"),
        ({"colour": 1.5}, "colour"),
        ({"age": "31"}, "age"),
        ({"age": math.inf}, "age"),
        ({"age": -1e300}, "age"),
        ({"age": np.datetime64("2020-01-01", "ns")}, "age"),
        ({"device": 1.5}, "device.*among the numbers"),
    ],
)
def test_a_bad_value_is_refused_by_its_features_name(feed, context, named):
    attempts = (
        lambda: feed.select(context),
        lambda: feed.select_batch([{}, context]),
        lambda: feed.record([context], ["a"], 1, 1),
        lambda: feed.posteriors(context),
    )
    for attempt in attempts:
        with pytest.raises(InvalidRequestError, match=named):
            attempt()
    assert totals(feed) == (0, 0)


@pytest.mark.parametrize("given", [{"features": {"age": "31"}}, {"numbers": {"device": 3}}])
def test_the_server_refuses_a_value_of_the_wrong_kind(server, feed, given):
    with pytest.raises(grpc.RpcError, match=r"features\.(age|device)"):
        call(server, "Select", bandit="feed", **given)


def test_declarations_that_cannot_work_are_refused_by_name(client, feed):
    many = [f"f{i:03}" for i in range(limits.FEATURES + 1)]
    with pytest.raises(LimitExceededError, match="f256"):
        client.create_bandit("other", ["a"], Features(many))
    hashed = client.create_bandit("hashed", ["a"], Hashed(["device"], 4))
    for attempt, problem in [
        (lambda: client.create_bandit("other", buckets=Features()), "at least one"),
        (lambda: client.create_bandit("other", buckets=Features("x", numbers="x")), "'x'.*twice"),
        (lambda: client.create_bandit("other", buckets=FEATURES, prior=Prior(1, 9)), "learned"),
        (lambda: feed.configure(prior=Prior(1, 9)), "learned"),
        (lambda: feed.add_arms("c", prior=Prior(1, 9)), "learned"),
        (lambda: feed.configure(buckets=Hashed(["device"], 4)), "buckets"),
        (lambda: feed.bucket_of(IOS), "no buckets"),
        (lambda: feed.select("ios"), "dict"),
        (lambda: hashed.configure(buckets=FEATURES), "buckets"),
        (lambda: hashed.add_arms("c", features={"topic": "x"}), "Features"),
    ]:
        with pytest.raises(InvalidRequestError, match=problem):
            attempt()
    assert feed.configure(prior=None).prior == Prior.learned()


def test_the_most_features_in_the_longest_lists(client):
    names = [f"f{i}" for i in range(limits.FEATURES)]
    feed = client.create_bandit("feed", [f"{arm}" for arm in range(30)], Features(names))
    pages = feed.select_top_batch([dict.fromkeys(names[::50], "x")] * 500, 30)
    assert feed.update_batch(pages.ids[0] + pages.ids[-1], 0).counts == {"applied": 60}


def test_one_long_id_cannot_make_a_huge_event_of_many_short_ones(server, feed):
    ids = ["x"] * 20_000 + ["x" * 1000]
    with pytest.raises(grpc.RpcError, match="characters of ids"):
        call(server, "UpdateBatch", bandit="feed", ids=ids, rewards=[0] * len(ids))
    assert feed.update_batch(ids, 0).counts == {"unknown": len(ids)}


def test_a_long_history_comes_in_parts_so_that_selects_get_their_turn(server, feed):
    rows = limits.MODELLED_ROWS + 1
    whole = {"arms": ["a"] * rows, "trials": [1] * rows, "successes": [0] * rows, "key": "k"}
    with pytest.raises(grpc.RpcError, match="record fewer"):
        call(server, "Record", bandit="feed", contexts=wire.Contexts(rows=rows), **whole)
    assert feed.record([IOS] * rows, ["a"] * rows, 1, 0)
    assert totals(feed) == (rows, 0)


def test_concurrent_selects_are_merged_and_a_bad_one_fails_alone(server, feed):
    def select(row):
        try:
            decision = feed.select({"colour": "red"} if row == 7 else contexts[row % 3])
            return codes_in(server, [decision.id])
        except InvalidRequestError:
            return None

    contexts = [IOS, {"age": 31.5}, WEB | {"age": 2}]
    expected = [None if row == 7 else select(row) for row in range(200)]
    with ThreadPoolExecutor(16) as threads:
        assert list(threads.map(select, range(200))) == expected
