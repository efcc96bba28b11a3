import csv

import pytest

from betabucket import Features, Hashed
from betabucket_cli.tables.formats import open_table

NAMES = [
    *("=SUM(A1)", "'=SUM(A1)", "''+1", "-1", "@a", " =a", "\t=a", "'Tis", "007", "NA", "1e3"),
    *("NaN", "arm", "Total", " a", "a ", " ", 'a,"b";c', "a\r\nb", "a\\tb", "a\0b", "見出し 🙂"),
]
SUCCESSES = [0.1 + 0.2, 1.234, 1e-7, 1 / 3, 0, 5000] * 4


@pytest.mark.parametrize("extension", ["csv", "tsv", "jsonl", "parquet"])
@pytest.mark.parametrize("hashed", [False, True])
def test_an_export_imports_to_the_same_names_and_counts(run, client, counts, extension, hashed):
    buckets = {"buckets": Hashed(["=country", "device"], 1000, seed=3)} if hashed else {}
    contexts = [{"device": name} for name in NAMES] if hashed else NAMES[::-1]
    source = client.create_bandit("feed", NAMES, **buckets)
    source.record(contexts, NAMES, 5000, SUCCESSES[: len(NAMES)])
    client.create_bandit("fresh", **buckets)
    run("export", "feed", "--output", f"[a]'*.{extension}")
    run("import", "fresh", f"[a]'*.{extension}", "--add-arms")
    assert counts("fresh") == counts("feed")
    assert len(counts("fresh")) == len(NAMES)


def test_an_import_adds_arms_in_the_states_that_they_were_exported_in(run, client):
    names = ["graduated", "active", "paused", "=retired", "declared"]
    feed = client.create_bandit("feed", names, graduate_after=1)
    feed.record([None] * 5, names, 3, 1)
    feed.select(candidates=["graduated"])
    feed.pause_arms("paused")
    feed.retire_arms(["=retired", "declared"])
    copy = client.create_bandit("copy", ["declared"])
    run("export", "feed", "-o", "cells.csv")
    said = run("import", "copy", "cells.csv", "--add-arms").out
    assert "Left active, though not so in the export: 'declared'." in said
    states = {arm.name: arm.state for arm in copy.arms()}
    assert [states[name] for name in names] == ["retired", "active", "paused", "retired", "active"]


def test_a_spreadsheet_sees_text(run, feed, tmp_path):
    feed.add_arms(["=SUM(A1)", "é"])
    feed.record(["+1", "+1"], ["=SUM(A1)", "é"], 3, 1)
    run("export", "feed", "-o", "cells.csv")
    rows = list(csv.reader((tmp_path / "cells.csv").read_text("utf-8").splitlines()))
    source = "feed created 2027-01-15T08:00:00.000+00:00"
    assert [row.pop() for row in rows] == ["arm_state", "active", "active"]
    assert [row.pop() for row in rows] == ["exported_from", source, source]
    assert rows == [
        ["\ufeffbucket", "arm", "trials", "successes", "pending", "alpha", "beta", "mean"],
        ["'+1", "'=SUM(A1)", "3", "1.0", "0", "2.0", "3.0", "0.4"],
        ["'+1", "é", "3", "1.0", "0", "2.0", "3.0", "0.4"],
    ]


@pytest.mark.parametrize("name", ["cells.csv", "cells.jsonl", "cells.parquet"])
def test_an_export_goes_back_only_into_a_new_bandit(run, client, counts, server, name):
    client.create_bandit("feed", ["a"]).record(["new"], ["a"], 3, 1)
    run("export", "feed", "-o", name)
    assert "from feed itself" in run("import", "feed", name, status=1).err
    assert counts() == {("new", "a"): (3, 1)}
    client.delete_bandit("feed")
    server.advance(1)
    client.create_bandit("feed", ["a"])
    run("import", "feed", name)
    assert counts() == {("new", "a"): (3, 1)}


def test_a_later_export_does_not_count_the_earlier_one_again(run, client, counts):
    feed = client.create_bandit("feed", ["a"])
    client.create_bandit("copy", ["a"])
    for name in ("monday.csv", "tuesday.csv"):
        feed.record(["new"], ["a"], 3, 1)
        run("export", "feed", "-o", name)
    run("import", "copy", "monday.csv")
    assert "would count twice" in run("import", "copy", "tuesday.csv", status=1).err
    assert "Already imported" in run("import", "copy", "monday.csv").out
    assert counts("copy") == {("new", "a"): (3, 1)}


def test_bucket_numbers_go_only_where_they_mean_the_same(run, client, feed, counts):
    source = client.create_bandit("hashed", ["a"], Hashed(["country"], 10))
    source.record([3], ["a"], 2, 1)
    client.create_bandit("reseeded", ["a"], Hashed(["country"], 10, seed=1))
    run("export", "hashed", "-o", "cells.csv")
    assert "hashes as it did" in run("import", "reseeded", "cells.csv", status=1).err
    assert "from a hashed bandit" in run("import", "feed", "cells.csv", status=1).err
    assert counts("reseeded") == counts("feed") == {}


@pytest.mark.parametrize("name", ["cells.csv", "cells.parquet"])
def test_a_bandit_with_no_data_exports_its_columns(run, feed, name):
    assert "0 cells" in run("export", "feed", "-o", name).out
    assert "Read 0 rows" in run("import", "feed", name).out


@pytest.mark.parametrize("name", ["values.csv", "values.jsonl", "values.parquet"])
def test_features_export_estimates_that_cannot_be_imported(
    run, client, feed, server, tmp_path, name
):
    buckets = Features(["device"], numbers=["age"])
    source = client.create_bandit("source", ["a", "b"], buckets)
    assert "0 cells" in run("export", "source", "-o", name).out
    contexts = {"device": ["ios", "ios", "=web", "=web"], "age": [30, 30, 30, 30]}
    source.record(contexts, ["a", "b", "a", "b"], 1000, [600, 200, 200, 600])
    server.advance(5)
    run("export", "source", "-o", name)
    table = open_table(tmp_path / name)
    wanted = ["feature", "value", "arm", "low", "rate", "high", "value_trials"]
    rows = {
        (feature, table.name(value), arm): list(map(float, figures))
        for feature, value, arm, *figures in table.rows(list(map(table.column, wanted)))
    }
    assert len(rows) == 6
    for cell, true in [(("device", "ios", "a"), 0.6), (("device", "=web", "a"), 0.2)]:
        low, rate, high, trials = rows[cell]
        assert low < rate < high
        assert (rate, trials) == (pytest.approx(true, abs=0.05), pytest.approx(2000, rel=0.05))

    fresh = client.create_bandit("fresh", ["a", "b"], buckets)
    for bandit in (fresh, feed):
        for options in ([], ["--reward", "rate", "--add-arms"]):
            error = run("import", bandit.name, name, *options, status=1).err
            assert "betabucket backup and betabucket restore" in error
        assert not len(bandit.posteriors())


def test_a_failed_export_leaves_the_old_file(run, save, feed, tmp_path):
    run("export", "missing", "-o", save("old"), status=1)
    assert (tmp_path / "log.csv").read_text() == "old"
    assert "no folder" in run("export", "feed", "-o", "nowhere/a.csv", status=1).err
