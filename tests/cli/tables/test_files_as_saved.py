import gzip
import json
import math

import duckdb
import pytest

from betabucket import Hashed, Segments
from betabucket._wire import scalars
from betabucket_cli.tables.formats import open_table

HEADER = "segment,arm,trials,successes\n"
CLEAN = HEADER + "NA,007,2661,63.5\nnew,Café,1000,0\nNA,007,4,1\n"
COUNTS = {("NA", "007"): (2665, 64.5), ("new", "Café"): (1000, 0)}
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
IMPORT = ("--segment", "segment", "--add-arms")

SAVED = {
    "bom.csv": "\ufeff" + CLEAN,
    "crlf.csv": CLEAN.replace("\n", "\r\n"),
    "cr.csv": CLEAN.replace("\n", "\r"),
    "semicolons.csv": EUROPEAN,
    "points.csv": EUROPEAN.replace("2661", "2.661").replace("1000", "1.000"),
    "thousands.csv": CLEAN.replace("2661", '"2,661"').replace("1000", '"1,000"'),
    "spaced.csv": EUROPEAN.replace("2661", "2\u202f661"),
    "tabs.tsv": CLEAN.replace(",", "\t"),
    "padded.csv": CLEAN.replace(",", " , "),
    "blank.csv": CLEAN.replace("\n", "\n\n,,,\n  \n"),
    "trailing.csv": CLEAN.replace("\n", ",\n"),
    "CASE.CSV": CLEAN.replace(HEADER, HEADER.upper()),
    "title.csv": "Clicks, by arm, for May, from the shop, final\n\n" + CLEAN,
    "sep.csv": "sep=;\n" + EUROPEAN,
    "joined.csv": CLEAN.replace("new,", f"\ufeff{HEADER}new,"),
    "zipped.csv.gz": gzip.compress(CLEAN.encode()),
    "lines.jsonl": '\ufeff{"Segment": "NA", "arm": "007", "trials": 2665.0, "successes": 64.5}\r\n'
    '\n{"arm": "Café", "Segment": "new", "trials": "1000", "successes": false, "more": [NaN]}',
}


@pytest.mark.parametrize("name", SAVED)
def test_a_file_as_people_save_it_gives_the_clean_result(run, save, feed, counts, name):
    run("import", "feed", save(SAVED[name], name), *IMPORT)
    assert counts() == COUNTS


REFUSED = [
    ("new,b,8,10", "line 4, column 'successes': '10' is not a number from 0 to the row's 8"),
    ("new,b,2.5,1", "line 4, column 'trials': '2.5' is not a whole number"),
    ("new,b,8,NaN", "line 4, column 'successes': 'NaN' is not a number"),
    ("new,b,8,", "line 4, column 'successes': the value is missing; write 0"),
    ('new,b,"2,000",1', "'2,000' may be 2 or 2000; give --decimal"),
    ("new,,8,1", "line 4, column 'arm': the arm is missing"),
    ("new,b ,8,1", "line 4, column 'arm': 'b ' has spaces around it"),
    (f"new,{'é' * 129},8,1", "is too long; a name has up to 256 bytes"),
    ("new,b,8,1,5", "line 4: 5 values for 4 columns; put quotes"),
    ("new,b,8", "line 4: 3 values for 4 columns"),
    ('new,"b,8,1\nnew,c,1,1', "line 4: its quotes do not pair up"),
    ("new,b,1,1\n,Total,6,2", "line 5: this row is the total of the others"),
    ("new,b,1,0.1\nnew,c,1,0.2\n,Total,7,1.3", "line 6: this row is the total"),
    ("All,All,5,1", "line 4: this row is the total"),
    ("new,b,1e12,1\nnew,b,1e12,1", "the rows for 'new', 'b' add up to over 1e12 trials"),
]


def test_a_bad_row_is_named_and_nothing_counts(run, save, feed, counts):
    for rows, message in REFUSED:
        file = save(f'{HEADER}new,"two\nlines",5,1\n{rows}\n')
        assert message in run("import", "feed", file, *IMPORT, status=1).err
    assert (counts(), feed.arms()) == ({}, [])


def test_a_total_on_top_is_refused_and_an_arm_called_total_is_not(run, save, feed, counts):
    rows = "new,a,4,1\nnew,b,6,2\n"
    error = run("import", "feed", save(f"{HEADER},Total,10,3\n{rows}"), *IMPORT, status=1).err
    assert "line 2: this row is the total" in error
    run("import", "feed", save(f"{HEADER}new,Total,10,5\n{rows}"), *IMPORT)
    assert counts()["new", "Total"] == (10, 5)


def test_a_column_called_segment_needs_no_option(run, save, feed, counts):
    run("import", "feed", save(CLEAN), "--add-arms")
    assert counts() == COUNTS


def test_a_file_that_cannot_be_read_says_why(run, save, feed):
    for name, content, message in [
        ("a.csv", "", "is empty"),
        ("a.csv", CLEAN.encode("cp1252"), "give its --encoding"),
        ("a.csv", CLEAN.replace("segment", "segmnet"), "did you mean 'segmnet'?"),
        ("a.csv", "segment,arm,arm,reward\n", "has 2 columns 'arm'"),
        ("a.csv", "segment,arm,click\n", "give --reward COLUMN"),
        ("a.csv", "segment,item,reward\n", "give --arm COLUMN; a.csv has 'segment', 'item'"),
        ("a.csv.gz", gzip.compress(CLEAN.encode())[:-9], "not a whole gzip file"),
        ("a.jsonl", '{"arm": "a"}\n[1]\n', "line 2: '[1]' is not a JSON object"),
        ("a.jsonl", '{"segment": [1], "arm": "a", "reward": 1}', "line 1: [1] is not a single"),
        ("a.parquet", CLEAN, "cannot be read as Parquet"),
        ("a.xlsx", CLEAN, "cannot be read as a workbook"),
        ("a.doc", CLEAN, "use .csv, .tsv, .jsonl, .parquet or .xlsx"),
    ]:
        assert message in run("import", "feed", save(content, name), *IMPORT, status=1).err
    assert "does not exist" in run("import", "feed", "*.csv", status=1).err


def test_options_settle_what_a_file_leaves_open(run, save, feed, counts):
    file = save("arm;trials;successes\né;2.000;1.000\n".encode("utf-16"))
    run("import", "feed", file, "--add-arms", "--encoding", "utf-16", "--decimal", ",")
    assert counts() == {("default", "é"): (2000, 1000)}


def test_unknown_names_get_a_suggestion(run, save, client, counts):
    client.create_bandit("feed", ["banner"], Segments(["new", "returning"]))
    command = ("import", "feed", "log.csv", "--segment", "segment")
    save("segment,arm,reward\nnew,banner,1\nnew,baner,0\n")
    error = run(*command, status=1).err
    assert "line 3, column 'arm': the bandit has no arm 'baner'; did you mean 'banner'?" in error
    save("segment,arm,reward\nnew,banner,1\nNew,other,0\n")
    assert "no segment 'New'; did you mean 'new'?" in run(*command, "--add-arms", status=1).err
    assert counts() == {}


def test_features_hash_as_they_do_when_served(run, save, client, counts, tmp_path):
    bandit = client.create_bandit("feed", ["7"], Hashed(["age", "app", "zip"], 1_000_000))
    row = "SELECT 7 AS arm, true AS reward, 30.0::DOUBLE AS age, true AS app, NULL::INT AS zip"
    duckdb.execute(f"COPY ({row}) TO '{tmp_path}/log.parquet'")
    save('{"arm": 7, "reward": 1, "age": 30.0, "app": true, "zip": null}', "log.jsonl")
    save("ZIP,app,age,arm,reward\n,true,30,7,yes\n")
    for name in ("log.parquet", "log.jsonl", "log.csv"):
        run("import", "feed", name, "--label", name)
    assert counts() == {(bandit.bucket_of({"age": 30, "app": True}), "7"): (3, 3)}


@pytest.mark.parametrize("name", ["values.parquet", "values.jsonl"])
def test_typed_values_become_the_text_that_the_client_sends(tmp_path, name):
    values = [True, False, 0, 1, -7, 2**63 - 1, 1.0, -0.0, 30.0, 1e15, 1 - 2.0**53, math.nan, None]
    path, names = tmp_path / name, [f"c{number}" for number in range(len(values))]
    if path.suffix == ".parquet":
        duckdb.execute(f"COPY (SELECT {', '.join('?' * len(values))}) TO '{path}'", values)
    else:
        path.write_text(json.dumps(dict(zip(names, values, strict=True))))
    (row,) = open_table(path).rows(range(len(values)))
    assert list(row) == [scalars.text(value, "value") for value in values]


@pytest.mark.parametrize(
    ("reading", "context"),
    [("typed", {"age": 30, "app": True}), ("text", {"age": "30.0", "app": "True"})],
)
def test_features_as_pandas_writes_them_are_not_guessed(
    run, save, client, counts, reading, context
):
    bandit = client.create_bandit("feed", ["a"], Hashed(["age", "app"], 1_000_000))
    file = save("age,app,arm,reward\n30.0,True,a,1\n")
    assert "line 2, column 'age': '30.0' and '30'" in run("import", "feed", file, status=1).err
    run("import", "feed", file, "--features-as", reading)
    assert counts() == {(bandit.bucket_of(context), "a"): (1, 1)}


def test_paths_and_column_names_are_only_that(run, save, feed, counts, tmp_path):
    column = "x\"'); DROP TABLE t; --"
    for arm, name in [("right", "s3:/arm=z/[a]*'?.parquet"), ("wrong", "s3:/arm=z/a'b.parquet")]:
        row = f"""SELECT '{arm}' AS arm, 1 AS "{column.replace('"', '""')}\""""
        duckdb.execute(f"COPY ({row}) TO '{tmp_path}/draft.parquet'")
        save((tmp_path / "draft.parquet").read_bytes(), name)
    run("import", "feed", "s3://arm=z/[a]*'?.parquet", "--reward", column, "--add-arms")
    assert counts() == {("default", "right"): (1, 1)}


def test_the_public_data_imports_to_its_totals(run, client, counts, public_data):
    client.create_bandit("shop", buckets=Hashed([f"user_feature_{n}" for n in range(4)], 64))
    client.create_bandit("news")
    for name, file, columns, totals in [
        ("shop", "open_bandit_men.csv", "--arm item_id --reward click", [10_000, 46]),
        (
            "news",
            "upworthy.csv",
            "--segment test_id --trials impressions --successes clicks",
            [64_202_796, 844_221],
        ),
    ]:
        run("import", name, public_data / file, *columns.split(), "--add-arms")
        assert list(map(sum, zip(*counts(name).values(), strict=True))) == totals
    assert len(counts("news")) == 18_392
