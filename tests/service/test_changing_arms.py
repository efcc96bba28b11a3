"""Renaming, resetting and reopening arms, and declaring more segments."""

import pytest

from betabucket import ConflictError, Features, Hashed, InvalidRequestError, Prior, Segments
from tests.service.calls import arms_by_name, call, counts, served, shapes, states

EVERY_BUCKETING = pytest.mark.parametrize(
    ("buckets", "context"),
    [
        (Segments(), "new"),
        (Hashed(["country"], 8), {"country": "DE"}),
        (Features(["country"]), {"country": "DE"}),
    ],
    ids=["segments", "hashed", "features"],
)


@pytest.mark.one_client
@EVERY_BUCKETING
def test_a_renamed_arm_keeps_its_evidence_and_open_ids(server, client, buckets, context):
    feed = client.create_bandit("feed", ["a"], buckets)
    feed.record([context], ["a"], 100, 10)
    id, before = feed.select(context).id, shapes(feed, "a", context)
    for _ in range(2):
        feed.rename_arm("a", "b")
    assert shapes(feed, "b", context) == before
    assert feed.select(context, candidates=["a", "b"]).arm == "b"

    server.live("feed").save_snapshot()
    server.restart()
    assert feed.update(id, 1) == "applied"
    assert counts(feed, "b", context) == (101, 11, 0)
    assert states(client.create_bandit("feed", ["a"], buckets)) == {"b": "active"}


def test_a_rename_takes_only_a_free_name_from_a_known_one(client):
    feed = client.create_bandit("feed", ["a", "b", "14.0"])
    with pytest.raises(ConflictError, match="another arm's name"):
        feed.rename_arm("a", "b")
    for old, new, field in [("typo", "b", "old"), ("a", "", "new"), ("a", "14", "new")]:
        with pytest.raises(InvalidRequestError) as refusal:
            feed.rename_arm(old, new)
        assert refusal.value.field == field
    feed.rename_arm("14.0", "14")
    feed.rename_arm("a", "c", validate_only=True)
    assert list(states(feed)) == ["a", "b", "14"]


@pytest.mark.one_client
@EVERY_BUCKETING
def test_a_reset_arm_has_no_evidence_and_its_open_ids_are_unknown(server, client, buckets, context):
    feed = client.create_bandit("feed", ["a", "b"], buckets, attribution_window=60)
    feed.record([context] * 2, ["a", "b"], 1000, [900, 100])
    ids = feed.select_batch([context] * 3, candidates=["a"]).ids
    feed.reset_arms(["a"], key="once")
    assert feed.update(ids[0], 1) == "unknown"
    assert sum(shapes(feed, "a", context)) < 100

    feed.update(feed.select(context, candidates=["a"]).id, 1)
    server.restart(after=65)
    feed.reset_arms(["a"], key="once")
    assert (counts(feed, "a", context), counts(feed, "b", context)) == ((1, 1, 0), (1000, 100, 0))


def test_a_reset_arm_keeps_its_state_prior_and_features(client):
    feed = client.create_bandit("feed")
    feed.add_arms("a", prior=Prior(2, 8))
    feed.record([None], ["a"], 10, 5)
    feed.pause_arms("a")
    feed.reset_arms("a")
    assert (shapes(feed), states(feed)) == ((2, 8), {"a": "paused"})

    stories = client.create_bandit("stories", buckets=Features(["country"]))
    stories.add_arms("a", features={"topic": "sport"})
    stories.reset_arms("a")
    assert stories.arms()[0].features == {"topic": "sport"}


@pytest.mark.one_client
def test_a_sticky_unit_follows_a_rename_and_is_decided_afresh_after_a_reset(client):
    feed = client.create_bandit("feed", ["a"], sticky_for=100)
    first = feed.select(unit="ann")
    feed.rename_arm("a", "b")
    again = feed.select(unit="ann")
    assert (again.arm, again.id) == ("b", first.id)
    feed.reset_arms("b")
    assert feed.update_batch([first.id, feed.select(unit="ann").id], 1).statuses == [
        "unknown",
        "applied",
    ]


def test_a_reopened_arm_has_its_evidence_and_another_run_to_graduation(server, client):
    feed = client.create_bandit("feed", ["a"], graduate_after=5, max_arm_age=100)
    feed.update_batch(feed.select_batch([None] * 5).ids, 1)
    cursor, added_at = feed.graduates().cursor, server.clock()
    server.advance(200)
    call(server, "ReopenArms", bandit="feed", names=["a"], key="once")
    server.live("feed").save_snapshot()
    server.restart()
    assert server.state("feed").format_version == 2
    assert served(feed, 8) == {"a": 5, None: 3}

    call(server, "ReopenArms", bandit="feed", names=["a"], key="once")
    arm = arms_by_name(feed)["a"]
    assert (arm.state, arm.exposures, arm.successes, arm.added_at) == ("graduated", 10, 5, added_at)
    assert [each.name for each in feed.graduates(cursor).arms] == ["a"]
    feed.reopen_arms("a")
    assert states(feed) == {"a": "active"}


def test_added_segments_start_empty_and_open_ids_count_where_they_were_made(server, client):
    feed = client.create_bandit("feed", ["a"], Segments(["us"], other="rest"))
    elsewhere, id = client.bandit("feed"), feed.select("de").id
    for _ in range(2):
        feed.configure(buckets=Segments(["us", "de"], other="rest"))
    elsewhere.configure(buckets=Segments(["us", "fr"], other="rest"))
    server.live("feed").save_snapshot()
    server.restart()

    feed.update_batch([id, feed.select("fr").id], 1)
    assert [row.bucket for row in feed.posteriors()] == ["rest", "fr"]
    assert (feed.bucket_of("de"), feed.bucket_of("it")) == ("de", "rest")
    for names in (["us"], ["us", "de"]):  # as processes of each release declare it
        found = client.create_bandit("feed", ["a"], Segments(names, other="rest"))
        assert found.buckets.names == ("de", "fr", "rest", "us")


@pytest.mark.parametrize(
    ("first", "then", "problem"),
    [
        (Segments(["x", "y"]), Segments(["x", "z"]), "not dropped; list them all, with 'y'"),
        (Segments(["x"], other="y"), Segments(["x", "y", "z"]), "keep other='y'"),
        (Segments(["x"]), Segments(), "between open and declared"),
        (Segments(), Segments(["x"]), "between open and declared"),
        (Segments(["é"]), Segments(["é", "e\u0301"]), "twin"),
        (Hashed(["x"], 2), Segments(["x"]), "another kind"),
    ],
)
@pytest.mark.one_client
def test_no_other_change_of_segments_is_taken(client, first, then, problem):
    feed = client.create_bandit("feed", ["a"], first)
    with pytest.raises(InvalidRequestError, match=problem):
        feed.configure(buckets=then)
    assert feed.info().version == 1
