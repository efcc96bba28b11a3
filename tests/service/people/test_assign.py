import pytest

from betabucket import Features, Hashed, InvalidRequestError, Segments
from betabucket_server.model.format import ids
from betabucket_server.model.format.decisions import ASSIGNED, KIND_SHIFT
from tests.service.calls import arms_by_name, counts


@pytest.mark.parametrize(
    ("buckets", "context", "bucket"),
    [
        (Segments(), "new", "new"),
        (Hashed(["f"], 1), {"f": "x"}, 0),
        (Features(["f"]), {"f": "x"}, None),
    ],
)
def test_an_assigned_decision_counts_like_any(client, buckets, context, bucket):
    feed = client.create_bandit("feed", ["a", "b"], buckets=buckets)
    feed.pause_arms(["b"])
    one, many = feed.assign(context, "b"), feed.assign_batch([context] * 3, ["a", "b", "a"])
    assert (one.arm, one.bucket, one.explored) == ("b", bucket, False)
    assert many.arms == ["a", "b", "a"]
    assert feed.update_batch([one.id, *many.ids], [1, 0, 0, 0.5]).counts == {"applied": 4}
    assert (counts(feed, "a", context), counts(feed, "b", context)) == ((2, 0.5, 0), (2, 1, 0))


def test_assigned_decisions_are_shown_but_stay_out_of_lift(server, client):
    feed = client.create_bandit("feed", ["a", "b"], exploration_ratio=0.5, attribution_window=10)
    drawn, pinned = feed.select_batch([None] * 10), feed.assign_batch([None] * 40, "b")
    feed.update_batch(pinned.ids[:4], 1)
    server.restart(after=20)
    server.advance(0)
    assert arms_by_name(feed)["b"].trials == 40 + drawn.arms.count("b")
    assert arms_by_name(feed)["b"].successes == 4
    lift = feed.analysis().summary.lift
    assert lift.explored_trials + lift.control_trials == 10

    rows = ids.id_rows([pinned.ids[0], drawn.ids[0]])
    decisions, _ = server.state("feed").outcomes.decisions_of(rows, 2**62)
    assert (decisions["serial"] >> KIND_SHIFT == ASSIGNED).tolist() == [True, False]
    assert server.live("feed").describe().format_version == 1


def test_an_unknown_arm_is_refused_and_nothing_is_stored(client):
    feed = client.create_bandit("feed", ["a"], attribution_window=10)
    with pytest.raises(InvalidRequestError, match=r"arms\[1\].*'z' is not an arm"):
        feed.assign_batch(["x", "y"], ["a", "z"])
    assert not len(feed.posteriors())


def test_a_pinned_arm_is_served_while_the_server_is_away(server, client):
    feed = client.create_bandit("feed", ["a"])
    server.stop()
    decision = feed.assign(None, "a", fallback="a", timeout=0.01)
    assert (decision.arm, decision.id, decision.fell_back) == ("a", None, True)
