import numpy as np
import pytest

from betabucket import InvalidRequestError
from betabucket_cli.importing import totals


@pytest.mark.parametrize("long_context", [totals.LONG_CONTEXT, -1])
def test_close_means_that_vary_little_are_told_apart(run, save, feed, long_context, monkeypatch):
    monkeypatch.setattr(totals, "LONG_CONTEXT", long_context)
    rows = "a,0.25\na,0.35\nb,0.26\nb,0.36\n" * 1000
    run("import", "feed", save(f"arm,reward\n{rows}"), "--add-arms")
    (bucket,) = feed.analysis().buckets
    assert (bucket.status, bucket.leader) == ("settled", "b")


@pytest.mark.parametrize("squares", [2.4, 5.1, np.nan])
def test_squares_that_no_rewards_could_give_are_refused(feed, squares):
    feed.add_arms(["a"])
    with pytest.raises(InvalidRequestError, match=r"squares\[0\]: use a number from"):
        feed.record([None], ["a"], 10, 5, squares=squares)
