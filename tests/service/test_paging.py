"""Pages join up to the whole, whatever their size."""

import numpy as np
import pytest

from betabucket import Hashed
from betabucket.v1 import types_pb2 as wire
from tests.service.calls import call, served

ARMS = list("abcdefg")


def pages(server, method, **fields):
    token = ""
    while True:
        page = call(server, method, page_token=token, **fields)
        yield page
        if not (token := page.next_page_token):
            return


@pytest.fixture
def feed(client):
    """It has tallies, and gaps where an arm and a segment were."""
    feed = client.create_bandit("feed", ["gone", *ARMS], exploration_ratio=0.5)
    feed.update_batch(feed.select_batch(["gone", "x", "y", "z"] * 10).ids, 0)
    feed.forget_arms(["gone"])
    feed.forget_segments(["gone"])
    return feed


@pytest.mark.parametrize("size", [1, 3, 7, 2**32 - 1])
def test_pages_of_any_size_hold_everything_once(server, client, feed, size):
    paging = {"bandit": "feed", "page_size": size}
    found = list(pages(server, "ListPosteriors", **paging))
    cells = [cell for page in found for cell in zip(page.segments, page.arms, strict=True)]
    assert cells == [row[:2] for row in feed.posteriors()]
    assert len(set(cells)) == len(cells) > 7
    assert max(len(page.arms) for page in found) <= size

    bucket = pages(server, "ListPosteriors", context=wire.Contexts(segments=["new"]), **paging)
    assert [arm for page in bucket for arm in page.arms] == ARMS
    assert [arm.name for page in pages(server, "ListArms", **paging) for arm in page.arms] == ARMS

    for name in "zam":
        client.create_bandit(name)
    bandits = pages(server, "ListBandits", page_size=size)
    assert [name for page in bandits for name in page.names] == ["a", "feed", "m", "z"]


def test_a_page_token_holds_across_a_restart(server, feed):
    arms = []
    for page in pages(server, "ListPosteriors", bandit="feed", page_size=5):
        arms += page.arms
        server.live("feed").save_snapshot()
        server.restart()
    assert arms == feed.posteriors().arms


def test_more_graduates_than_a_page_holds_all_arrive(client):
    feed = client.create_bandit("feed", map(str, range(1500)), graduate_after=1)
    shown = served(feed, 1500)
    first = feed.graduates()
    second = feed.graduates(first.cursor)
    assert (len(first.arms), len(second.arms)) == (1000, 500)
    assert {arm.name for arm in first.arms + second.arms} == set(shown)


@pytest.mark.one_client
def test_posteriors_of_4096_buckets_by_500_arms_can_be_read(client):
    names = [str(arm) for arm in range(500)]
    feed = client.create_bandit("feed", names, Hashed(["user"], 4096))
    buckets = np.repeat(np.arange(4096), 500)
    feed.record(buckets, names * 4096, buckets + 1, 0)
    cells = feed.posteriors()
    assert cells.arms == names * 4096
    assert (cells.trials == buckets + 1).all()


@pytest.mark.one_client
def test_a_batch_of_a_million_rows_is_served_and_counted(client):
    feed = client.create_bandit("feed", ["a", "b"])
    batch = feed.select_batch(["x", "y"] * 500_000)
    assert feed.update_batch(batch.ids, 1).counts == {"applied": 1_000_000}
    assert feed.posteriors().trials.sum() == 1_000_000
