import json

import pytest

from betabucket import Bandit, UnavailableError
from betabucket_cli.importing import accounts

DAY = 86_400


def rows_of(*rows, header="decision,reward"):
    return "\n".join([header, *(",".join(map(str, row)) for row in rows)])


def test_every_row_is_accounted_for_and_a_rerun_adds_nothing(run, save, client, counts, server):
    feed = client.create_bandit("feed", ["a"])
    expired = feed.select().id
    server.advance(2 * DAY)
    first, second = feed.select_batch([None] * 2).ids
    server.advance(2 * DAY)
    rows = [(first, 1), (f" {second} ", 0), (first, 1), (expired, 1), ("", 1), ("#NAME?", 0)]
    arguments = "import", "feed", save(rows_of(*rows)), "--id", "decision"

    assert "Nothing was sent" in run(*arguments, "--dry-run").out
    assert counts() == {}
    said = [" ".join(line.split()) for line in run(*arguments).out.splitlines()]
    assert said[1:3] == ["2 applied", "1 duplicate: counted before (first at line 4)"]
    again = json.loads(run(*arguments, "--json").out)
    assert list(again["statuses"].values()) == [0, 3, 1, 2, 0]
    assert again["first_positions"] == {"duplicate": 2, "late": 5, "unknown": 6}
    assert counts() == {("default", "a"): (2, 1)}


def test_with_times_a_next_day_file_mends_failures(run, save, client, counts, server, monkeypatch):
    feed = client.create_bandit("feed", ["a"], attribution_window=60)
    shown_at, ids = server.clock(), feed.select_batch([None] * 3).ids
    server.advance(DAY)
    monkeypatch.setattr("time.time", server.clock)
    rows = [(ids[0], 1, shown_at + 59), (ids[1], 1, shown_at + 61)]
    arguments = "import", "feed", save(rows_of(*rows, header="id,reward,at")), "--id", "id"
    said = " ".join(run(*arguments, status=1).err.split())
    assert "2 rewards above 0 came after" in said
    assert "With no --time" in said
    run(*arguments, "--time", "at")
    assert counts() == {("default", "a"): (3, 1)}


def test_a_rerun_leaves_a_later_total_standing(run, save, client, server, monkeypatch):
    feed = client.create_bandit("feed", ["a"])
    now, (refunded, other) = server.clock(), feed.select_batch([None] * 2).ids
    monkeypatch.setattr("time.time", server.clock)
    rows = [(refunded, 1, 80, now + 2), (refunded, 1, 50, now + 1), (other, 0, "", now)]
    file = save(rows_of(*rows, header="id,reward,spent,at"))
    arguments = "import", "feed", file, "--id", "id", "--value", "spent"
    assert "give --time" in run(*arguments, status=1).err
    server.advance(10)
    run(*arguments, "--time", "at")
    assert feed.posteriors().values.tolist() == [80]
    feed.update(refunded, 1, value=30, occurred_at=now + 5)
    assert "3 duplicate" in run(*arguments, "--time", "at").out
    assert feed.posteriors().values.tolist() == [30]


def test_an_interrupted_run_is_finished_by_the_next(run, save, client, counts, monkeypatch):
    ids = client.create_bandit("feed", ["a"]).select_batch([None] * 5).ids
    file, send = save(rows_of(*((id, 1) for id in ids))), Bandit.update_batch

    def lose_reply(*arguments, **options):
        send(*arguments, **options)
        raise UnavailableError("the server is away")

    monkeypatch.setattr(accounts, "_ROWS_A_CALL", 2)
    with monkeypatch.context() as patch:
        patch.setattr(Bandit, "update_batch", lose_reply)
        assert "stopped part way" in run("import", "feed", file, "--id", "decision", status=1).err
    assert "3 applied" in run("import", "feed", file, "--id", "decision").out
    assert counts() == {("default", "a"): (5, 5)}


@pytest.mark.parametrize(
    ("reward", "options", "problem"),
    [
        (7, ["--id", "decision"], "line 3, column 'reward': '7' is not a reward from 0 to 1"),
        (1, ["--id", "order"], "knows none of the ids in column 'order'"),
        (1, ["--id", "reward"], "used twice"),
        (1, ["--id", "decision", "--add-arms"], "leave --add-arms out"),
    ],
)
def test_a_mistake_is_named_and_nothing_counts(run, save, client, counts, reward, options, problem):
    ids = client.create_bandit("feed", ["a"]).select_batch([None] * 2).ids
    file = save(rows_of((ids[0], 1, 7), (ids[1], reward, 8), header="decision,reward,order"))
    assert problem in run("import", "feed", file, *options, status=1).err
    assert counts() == {}
