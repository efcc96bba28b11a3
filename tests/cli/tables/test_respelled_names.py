"""Names that a tool rounded, made floats of, composed otherwise, or put for a missing value."""

import json

import duckdb
import numpy as np
import pytest

from betabucket import Features, Hashed, Segments
from betabucket_cli.console import CommandError
from betabucket_cli.importing import totals
from betabucket_cli.simulation.labelled import read_labelled

HEADER = "segment,arm,reward\n"
COMPOSED, DECOMPOSED = "caf\u00e9", "cafe\u0301"

DOUBTFUL = {
    "1.23457E+18": "rounded id",
    '"1,23457E+11"': "rounded id",
    "1.2345678901234568e+18": "rounded id",
    "1.23457E18": "rounded id",
    "1234567890123456800.0": "rounded id",
    "14.0": "'14.0' and '14' are different names",
    '"1,200"': "'1,200' and '1200'",
    "1e+05": "'1e+05' and '100000'",
    "NULL": "give --missing 'NULL' if it does, or --not-missing 'NULL'",
    "#REF!": "may mark a missing value",
}


def test_a_doubtful_name_is_located_in_any_column_and_nothing_counts(run, save, client, feed):
    feed.add_arms(["14", "1200", "100000"])
    client.create_bandit("hashed", buckets=Hashed(["segment"], 9))
    client.create_bandit("modelled", buckets=Features(["segment"]))
    places = [("feed", "arm"), ("feed", "segment"), ("hashed", "segment"), ("modelled", "segment")]
    for value, message in DOUBTFUL.items():
        for bandit, column in places:
            row = f"new,{value}" if column == "arm" else f"{value},a"
            log = save(f"{HEADER}new,a,1\n{row},1\n")
            error = run("import", bandit, log, "--add-arms", status=1).err
            assert f"line 3, column '{column}'" in error
            assert message in error
    assert [len(client.bandit(name).arms()) for name in client.list_bandits()] == [3, 0, 0]


def test_prices_versions_and_the_category_none_are_names(run, save, feed, counts):
    cells = [("1.0", "1.0"), ("1.1", "2.0"), ("1.10", "9.99"), ("1", "None"), ("None", "True")]
    log = save(HEADER + "".join(f"{segment},{arm},1\n" for segment, arm in cells))
    assert "'None' is read as a name in 'segment'" in run("import", "feed", log, "--add-arms").out
    assert counts() == dict.fromkeys(cells, (1, 1))
    run("import", "feed", save(f"{HEADER}1.0,1.0,0\n", "next.csv"))
    assert counts()["1.0", "1.0"] == (2, 1)


def test_a_round_float_is_no_rounded_id(run, save, feed, counts, tmp_path):
    feed.add_arms("a")
    feed.record([1e18, 1.5e30], ["a"] * 2, 1, 1)
    feed.record(np.array([2.5e7], "f4"), ["a"], 1, 1)
    values = "1e18", "1.5e30", "2.5e7::FLOAT"
    for value in values:
        row = f"SELECT {value} AS segment, 'a' AS arm, 1 AS reward"
        duckdb.execute(f"COPY ({row}) TO '{tmp_path}/log.parquet'")
        run("import", "feed", "log.parquet")
    rows = [json.dumps({"segment": n, "arm": "a", "reward": 1}) for n in (1e18, 1.5e30, 2.5e7)]
    run("import", "feed", save("\n".join(rows), "log.jsonl"))
    assert counts() == {(str(int(n)), "a"): (3, 3) for n in (1e18, 1.5e30, 2.5e7)}


@pytest.mark.parametrize(
    ("options", "cells"),
    [
        ("--names-as typed --missing None", [("7", "14"), ("default", "1e5"), ("true", "a")]),
        ("--names-as text --not-missing None", [("7.0", "14.0"), ("None", "1e5"), ("True", "a")]),
    ],
)
def test_options_say_what_a_doubtful_name_is(run, save, feed, counts, options, cells):
    log = save(f"{HEADER}7.0,14.0,1\nNone,1e5,1\nTrue,a,1\n")
    run("import", "feed", log, "--add-arms", *options.split())
    assert counts() == dict.fromkeys(cells, (1, 1))


def test_a_point_in_a_name_is_read_by_the_files_decimal_mark(run, save, feed, counts):
    typed = "--add-arms", "--names-as", "typed"
    european = save("segment;arm;reward\n1.200;a;1\n1.000;a;1\n")
    error = run("import", "feed", european, *typed, status=1).err
    assert "line 3, column 'segment': '1.000' may be 1 or 1000" in error
    run("import", "feed", save(f"{HEADER}1.200,a,1\n1.000,a,1\n1 200,a,1\n"), *typed)
    assert {segment for segment, _ in counts()} == {"1.200", "1", "1200"}


def test_names_that_the_bandit_has_or_exported_are_in_no_doubt(run, save, client, counts):
    client.create_bandit("declared", ["1.0"], Segments(["None"]))
    run("import", "declared", save(f"{HEADER}None,1.0,1\n"))
    run("export", "declared", "--output", "export.csv")
    client.create_bandit("feed")
    run("import", "feed", "export.csv", "--add-arms")
    assert counts() == {("None", "1.0"): (1, 1)}


def test_na_is_a_name_that_is_pointed_out_unless_r_left_it_bare(run, save, feed, counts):
    from_r = save('"segment","arm","reward"\n"DE","a",1\nNA,"a",0\n', "r.csv")
    assert "line 3, column 'segment': 'NA' may mark" in run("import", "feed", from_r, status=1).err
    run("import", "feed", from_r, "--missing", "NA", "--add-arms")
    assert (
        "'NA' is read as a name in 'segment'" in run("import", "feed", save(f"{HEADER}NA,a,1")).out
    )
    assert counts() == {("DE", "a"): (1, 1), ("default", "a"): (1, 0), ("NA", "a"): (1, 1)}


def test_a_typed_file_keeps_its_text_and_refuses_its_rounded_floats(
    run, save, feed, counts, tmp_path
):
    for value in ("pow(2, 53)", "pow(2, 24)::FLOAT", "'1.23457E+18'"):
        row = f"SELECT {value} AS segment, 'a' AS arm, 1 AS reward"
        duckdb.execute(f"COPY ({row}) TO '{tmp_path}/log.parquet'")
        error = run("import", "feed", "log.parquet", status=1).err
        assert "row 1, column 'segment'" in error
        assert "rounded id" in error
    log = save('{"segment": 1.23457e18, "arm": "a", "reward": 1}', "log.jsonl")
    assert "rounded id" in run("import", "feed", log, status=1).err
    row = "SELECT 'None' AS segment, 14.0::FLOAT AS arm, 1e8::FLOAT AS trials, 1 AS successes"
    duckdb.execute(f"COPY ({row}) TO '{tmp_path}/log.parquet'")
    run("import", "feed", "log.parquet", "--add-arms")
    assert counts() == {("None", "14"): (10**8, 1)}


def test_a_twin_is_named_before_any_part_counts(run, save, feed, counts, monkeypatch):
    monkeypatch.setattr(totals, "PART_CELLS", 1)
    feed.add_arms(["a", "14", COMPOSED])
    feed.record([DECOMPOSED], ["a"], 1, 1)
    for rows, place, twin in [
        (f"new,{DECOMPOSED},1", "line 3, column 'arm'", COMPOSED),
        ("new,14.0,1", "line 3, column 'arm'", "14"),
        (f"new,x{COMPOSED},1\nnew,x{DECOMPOSED},1", "line 4, column 'arm'", f"x{COMPOSED}"),
        (f"{COMPOSED},a,1", "line 3, column 'segment'", DECOMPOSED),
        (f"x{COMPOSED},a,1\nx{DECOMPOSED},a,1", "line 4, column 'segment'", f"x{COMPOSED}"),
    ]:
        log = save(f"{HEADER}a,new,1\n{rows}\n")
        error = run("import", "feed", log, "--add-arms", "--names-as", "text", status=1).err
        assert place in error
        assert ascii(twin) in error
    assert (len(counts()), len(feed.arms())) == (1, 3)


def test_a_key_that_first_comes_late_is_read(run, save, feed, counts, tmp_path):
    rows = [{"arm": "a", "reward": 0}] * 1500 + [{"Segment": "new", "arm": "a", "reward": 1}]
    log = save("\n".join(map(json.dumps, rows)), "log.jsonl")
    run("import", "feed", log, "--add-arms")
    assert counts() == {("default", "a"): (1500, 0), ("new", "a"): (1, 1)}
    assert list(read_labelled(tmp_path / log, "arm", None).features) == ["reward", "Segment"]


def test_a_labelled_table_is_read_by_the_same_rules(save, tmp_path):
    table = tmp_path / save("class,x\n1,a\n1.0,\\N\n2,\n\\N,a\nNULL,a\n")
    with pytest.raises(CommandError, match="line 6, column 'class': 'NULL' may mark"):
        read_labelled(table, "class", None)
    world = read_labelled(table, "class", None, missing=["NULL"])
    assert (world.arms, world.decisions, set(world.features["x"])) == (2, 3, {"a", ""})
    with pytest.raises(CommandError, match="its twin"):
        read_labelled(tmp_path / save(f"class,x\n{COMPOSED},a\n{DECOMPOSED},a\n"), "class", None)
