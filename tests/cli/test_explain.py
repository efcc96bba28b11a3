import json


def test_explain_takes_an_id_that_begins_with_a_hyphen(run, client):
    feed = client.create_bandit("feed", ["a"])
    id = next(id for id in feed.select_batch(["new\x1b"] * 256).ids if id.startswith("-"))
    feed.update(id, 1)
    told = json.loads(run("explain", "feed", id, "--json").out)
    assert (told["arm"], told["state"], told["reward"]) == ("a", "counted", 1)
    words = run("explain", "feed", id).out
    assert "new\\x1b" in words
    assert "2027-01-15 08:00:00 UTC" in words
    assert "is not an id of feed" in run("explain", "feed", "--nonsense", status=1).err
