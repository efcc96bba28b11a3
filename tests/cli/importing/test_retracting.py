import json

import pytest


@pytest.mark.parametrize(
    ("text", "name", "options"),
    [
        ("{0}\n{1}\n", "bots.txt", []),
        ("\ufeff{0}\r\n\r\n {1} ", "bots.csv", []),
        ("Agent;ID\ncurl;{0}\nwget;{1}\n", "bots.csv", []),
        ('{{"decision": "{0}"}}\n{{"decision": "{1}"}}\n', "bots.jsonl", ["--id", "decision"]),
    ],
)
def test_a_file_of_ids_is_retracted_once(run, save, client, counts, text, name, options):
    feed = client.create_bandit("feed", ["a"])
    ids = feed.select_batch([None] * 3).ids
    feed.update_batch(ids, 1)
    arguments = "retract", "feed", save(text.format(*ids), name), *options
    assert "Read 2 retractions" in run(*arguments, "--dry-run").out
    assert counts() == {("default", "a"): (3, 3)}
    assert "2 applied" in run(*arguments).out
    assert json.loads(run(*arguments, "--json").out)["statuses"]["duplicate"] == 2
    assert counts() == {("default", "a"): (1, 1)}


def test_a_wrong_column_is_named(run, save, feed):
    file = save("user,decision\n7,abc\n")
    assert "has no column 'id'" in run("retract", "feed", file, status=1).err
    assert "knows none of the ids" in run("retract", "feed", file, "--id", "user", status=1).err
