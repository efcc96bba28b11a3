import json

from betabucket import Segments


def test_each_action_shows_the_arms_as_they_then_are(run, client):
    feed = client.create_bandit("feed", ["a"])
    feed.record([None], ["a"], 1200, 3)

    def shown(*arguments):
        arms = json.loads(run("arms", "feed", *arguments, "--json").out)["arms"]
        return [(arm["name"], arm["state"], arm["trials"]) for arm in arms]

    assert shown("add", "[b]", "c") == [("[b]", "active", 0), ("c", "active", 0)]
    assert shown("pause", "c") == [("c", "paused", 0)]
    assert shown("resume", "c") == [("c", "active", 0)]
    assert shown("retire", "a") == [("a", "retired", 1200)]
    assert "reopen it" in run("arms", "feed", "resume", "a", status=1).err
    assert shown("rename", "a", "z") == shown("rename", "a", "z") == [("z", "retired", 1200)]
    assert shown("reopen", "z") == [("z", "active", 1200)]
    lines = [line.split() for line in run("arms", "feed").out.splitlines()]
    assert lines[1:3] == [["z", "active", "0", "1,200", "3", "0"], ["[b]", "active", *"0000"]]
    assert "'typo' is not an arm" in run("arms", "feed", "reset", "z", "typo", status=1).err
    assert shown("list", "z") == [("z", "active", 1200)]
    assert shown("reset", "z") == [("z", "active", 0)]
    assert "at least one name" in run("arms", "feed", "reset", status=1).err


def test_only_declared_segments_can_be_added_to(run, client, feed):
    shop = client.create_bandit("shop", buckets=Segments(["us"], other="rest"))
    assert "'de', 'rest', 'us'" in run("arms", "shop", "add-segment", "de").out
    assert (shop.bucket_of("de"), shop.bucket_of("fr")) == ("de", "rest")
    assert "open segments" in run("arms", "feed", "add-segment", "de", status=1).err
