import json
import math
import random
from collections import defaultdict

import pytest

from betabucket import Bandit, UnavailableError
from betabucket_cli.importing import reading, totals
from betabucket_server.model import limits

HEADER = "user,arm,click,sale\n"
ROWS = [f"user-{n % 7},arm-{n % 3},{n % 10 / 10},{n % 2}\n" for n in range(300)]
LOG = HEADER + "".join(ROWS)
CLICKS = ("--segment", "user", "--reward", "click", "--add-arms")


def tally(rows):
    rewards = defaultdict(list)
    for user, arm, click, _ in (row.split(",") for row in rows):
        rewards[user, arm].append(float(click))
    return {cell: (len(each), math.fsum(each)) for cell, each in rewards.items()}


def test_the_same_data_adds_nothing_however_late_or_however_saved(run, save, feed, counts, server):
    run("import", "feed", save(LOG), *CLICKS)
    server.restart(after=400 * 86_400)
    for name, content, differs in [
        ("log.csv", LOG, False),
        ("copy.csv", "\ufeff" + LOG.replace("\n", "\r\n"), False),
        ("sorted.csv", HEADER + "".join(random.Random(1).sample(ROWS, len(ROWS))), True),
    ]:
        said = run("import", "feed", save(content, name), *CLICKS).out
        assert "Already imported" in said
        assert ("--label" in said) == differs
    assert counts() == tally(ROWS)


def test_the_same_rows_cannot_return_under_other_columns(run, save, feed, counts):
    run("import", "feed", save(LOG), *CLICKS)
    copy = save(LOG.replace("\n", "\r\n"), "copy.csv")
    for columns in (["--reward", "click"], ["--segment", "user", "--reward", "sale"]):
        assert "would count twice" in run("import", "feed", copy, *columns, status=1).err
    assert counts() == tally(ROWS)


def test_a_log_that_has_grown_is_refused_and_its_new_rows_are_not(run, save, feed, counts):
    run("import", "feed", save(HEADER + "".join(ROWS[:200])), *CLICKS)
    assert "just the new rows" in run("import", "feed", save(LOG), *CLICKS, status=1).err
    run("import", "feed", save(HEADER + "".join(ROWS[200:])), *CLICKS)
    assert {cell: trials for cell, (trials, _) in counts().items()} == {
        cell: trials for cell, (trials, _) in tally(ROWS).items()
    }


def test_each_label_counts_once(run, save, feed, counts):
    for label in ("monday", "tuesday", "monday"):
        run("import", "feed", save("arm,reward\na,1\n"), "--add-arms", "--label", label)
    assert counts() == {("default", "a"): (2, 2)}


@pytest.fixture
def interrupt(run, save, feed, monkeypatch):
    """Import LOG in parts of four cells, and lose the reply to one of the writes."""
    monkeypatch.setattr(totals, "PART_CELLS", 4)
    record = Bandit.record

    def interrupt(after, *columns):
        writes = iter(range(1, 100))

        def failing(*arguments, **options):
            added = record(*arguments, **options)
            if not options["validate_only"] and next(writes) == after:
                raise UnavailableError("no answer")
            return added

        with monkeypatch.context() as patch:
            patch.setattr(Bandit, "record", failing)
            error = run("import", "feed", save(LOG), *columns, status=1).err
        assert "run the same command again" in error

    return interrupt


@pytest.mark.parametrize("after", [1, 2, 3, 5, 9])
def test_an_interrupted_import_finishes_after_the_arms_change(run, feed, counts, interrupt, after):
    interrupt(after, *CLICKS)
    feed.add_arms(["added"])
    feed.retire_arms(["arm-1"])
    run("import", "feed", "log.csv", *CLICKS)
    assert counts() == tally(ROWS)


def test_a_rerun_does_not_bring_back_what_was_forgotten(run, feed, counts, interrupt):
    by_user = ("--segment", "arm", "--arm", "user", "--reward", "click", "--add-arms")
    interrupt(4, *by_user)
    assert len(counts()) == 4
    feed.forget_arms(["user-0"])
    run("import", "feed", "log.csv", *by_user)
    expected = {(arm, user): each for (user, arm), each in tally(ROWS).items()}
    del expected["arm-0", "user-0"]
    assert counts() == expected
    feed.forget_arms(["user-1"])
    run("import", "feed", "log.csv", *by_user)
    assert "user-1" not in [arm.name for arm in feed.arms()]


def test_totals_are_exact_when_little_is_held_in_memory(run, save, feed, counts, monkeypatch):
    monkeypatch.setattr(reading, "_REMEMBERED", 2)
    monkeypatch.setattr(reading, "_ROWS_A_STEP", 7)
    run("import", "feed", save(LOG), *CLICKS)
    assert counts() == tally(ROWS)


def test_a_dry_run_leaves_no_trace(run, save, feed, counts):
    summary = json.loads(run("import", "feed", save(LOG), *CLICKS, "--dry-run", "--json").out)
    assert (summary["trials_added"], summary["new_arms"]) == (300, ["arm-0", "arm-1", "arm-2"])
    assert (counts(), feed.arms()) == ({}, [])
    run("import", "feed", "log.csv", "--reward", "sale", "--add-arms")


def test_keys_stay_as_bandits_remember_them(run, save, feed):
    """Were they to change, every file that was ever imported would count again."""
    run("import", "feed", save("arm,reward\né,0.25\n"), "--add-arms")
    key = "import:b903f259395d295aafef2f5837269150:part0"
    assert not feed.record(["default"], ["é"], 1, 0.25, key=key, validate_only=True)


@pytest.mark.parametrize(("limit", "most"), [("CELLS", 10), ("SEGMENTS", 4)])
def test_an_import_that_meets_a_limit_can_be_finished_once_there_is_room(
    run, save, feed, counts, monkeypatch, limit, most
):
    monkeypatch.setattr(totals, "PART_CELLS", 4)
    with monkeypatch.context() as lowered:
        lowered.setattr(limits, limit, most)
        said = run("import", "feed", save(LOG), *CLICKS, status=1).err
    assert f"over the limit of {most} {limit.lower()}" in said
    assert "run the same command again" in said
    assert counts().items() < tally(ROWS).items()
    run("import", "feed", save(LOG), *CLICKS)
    assert counts() == tally(ROWS)
