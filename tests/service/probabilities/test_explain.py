import pytest

from betabucket import Features, Hashed, InvalidRequestError, Segments
from tests.servers import START


def standing(feed, id):
    explanation = feed.explain(id)
    return explanation.state, explanation.reward, explanation.value


@pytest.mark.parametrize(
    ("buckets", "context"),
    [(Segments(), "new"), (Hashed(["f"], 64), {"f": "x"}), (Features(["f"]), {"f": "x"})],
)
def test_an_id_says_what_was_decided_and_when(client, buckets, context):
    feed = client.create_bandit("feed", ["a", "b"], buckets)
    decision = feed.select(context)
    told = feed.explain(decision.id)
    assert (told.arm, told.bucket, told.decided_at) == (decision.arm, decision.bucket, START)
    assert (told.explored, told.assigned, told.position) == (True, False, None)

    pinned, page = feed.explain(feed.assign(context, "b").id), feed.select_top(context, 2)
    assert (pinned.arm, pinned.explored, pinned.assigned) == ("b", False, True)
    assert (feed.explain(page.ids[1]).position, feed.explain(page.page_id).arm) == (2, None)
    feed.configure(exploration_ratio=0)
    control = feed.explain(feed.select(context).id)
    assert (control.arm, control.explored, control.settings_version) == (None, False, 2)


def test_a_decision_is_pending_then_counted_then_expired(server, client):
    feed = client.create_bandit("feed", ["a"], attribution_window=10, update_horizon=100)
    silent, bought, bot = feed.select_batch([None] * 3).ids
    feed.update(bought, 0.5, value=20)
    feed.retract([bot])
    assert standing(feed, silent) == ("pending", None, None)
    assert standing(feed, bought) == ("pending", 0.5, 20)
    assert standing(feed, bot) == ("retracted", None, None)
    server.advance(20)
    assert standing(feed, silent) == ("counted", 0, None)
    assert standing(feed, bought) == ("counted", 0.5, 20)
    server.advance(100)
    assert standing(feed, bought) == ("expired", None, None)


def test_with_no_window_a_decision_waits_for_its_update(client):
    feed = client.create_bandit("feed", ["a"])
    id = feed.select().id
    assert standing(feed, id) == ("pending", None, None)
    feed.update(id, 0)
    assert standing(feed, id) == ("counted", 0, None)


def test_a_strange_id_is_refused(client):
    feed, other = (client.create_bandit(name, ["a"]) for name in ("feed", "other"))
    for id in ("", "é" * 40, other.select().id):
        with pytest.raises(InvalidRequestError, match="is not an id of feed"):
            feed.explain(id)
