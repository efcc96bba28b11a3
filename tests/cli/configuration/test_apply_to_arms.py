import pytest

from betabucket import Segments

FEED = '[bandits.feed]\nbuckets = { segments = ["new", "old"] }\n'


@pytest.fixture
def feed(client):
    feed = client.create_bandit("feed", ["a", "b"], Segments(["new"]))
    feed.record(["new"], ["a"], 10, 3)
    feed.retire_arms("a")
    return feed


def test_arms_are_renamed_and_reopened_and_segments_added_once(run, save, feed, counts):
    file = save(FEED + 'arms = ["z", "b"]\nrenamed = { a = "z" }\nreopened = ["z"]', "b.toml")
    assert run("apply", file, "--dry-run").out.splitlines()[1:4] == [
        "    new segments: 'old'",
        "    renamed arm: 'a' -> 'z'",
        "    reopened arms: 'z'",
    ]
    assert counts() == {("new", "a"): (10, 3)}
    run("apply", file)
    assert "No changes." in run("apply", file).out
    assert counts() == {("new", "z"): (10, 3)}
    assert feed.select("old", candidates=["z"]).arm == "z"


def test_what_could_not_be_done_whole_is_refused_first(run, save, feed):
    for line, problem in [
        ('renamed = { a = "b" }', "'b' is another arm's name"),
        ('renamed = { a = "z", b = "z" }', "two arms cannot both be 'z'"),
        ('renamed = { z = "y", y = "x" }', "uses the old name 'y' too"),
        ('reopened = ["typo"]', "there is no arm 'typo'"),
        ('reset = ["a"]', "use betabucket arms feed reset"),
    ]:
        said = run("apply", save(FEED + line, "b.toml"), status=1).err
        assert "line 3" in said
        assert problem in said
    assert feed.info().version == 1
