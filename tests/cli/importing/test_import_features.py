import json
import math
import random

import duckdb
import pytest

from betabucket import Bandit, Features, UnavailableError
from betabucket_cli.importing import reading, totals

FEATURES = Features(["device"], numbers=["age"])
HEADER = "device,age,arm,reward\n"
# Arm a suits those under 40, and b the rest. The rows are sorted by arm, and then by age.
ROWS = [
    f"{'ios' if n % 2 else 'web'},{20 + n / 25},{arm},{int((n < 500) == (arm == 'a'))}\n"
    for arm in "ab"
    for n in range(1000)
]


@pytest.fixture
def feed(client):
    return client.create_bandit("feed", ["a", "b"], FEATURES)


@pytest.fixture
def sent(monkeypatch):
    """The device, age and arm of each row that is recorded, with None for a missing age."""
    rows, record = [], Bandit.record

    def watched(bandit, contexts, arms, trials, *rest, **options):
        if not options["validate_only"] and any(trials):
            ages = [None if math.isnan(age) else age for age in contexts["age"]]
            rows.extend(zip(contexts["device"], ages, arms, strict=True))
        return record(bandit, contexts, arms, trials, *rest, **options)

    monkeypatch.setattr(Bandit, "record", watched)
    return rows


def beliefs(bandit):
    return [list(bandit.posteriors({"device": "ios", "age": age})) for age in (25, 55)]


def test_a_sorted_log_is_mixed_and_teaches_what_a_shuffled_one_does(run, save, client, feed, sent):
    run("import", "feed", save(HEADER + "".join(ROWS)))
    first = sent[:100]
    assert {(age < 40, arm) for _, age, arm in first} == {(y, a) for y in (0, 1) for a in "ab"}
    assert [max(cells, key=lambda cell: cell.mean).arm for cells in beliefs(feed)] == ["a", "b"]
    other = client.create_bandit("other", ["a", "b"], FEATURES)
    run("import", "other", save(HEADER + "".join(random.Random(1).sample(ROWS, len(ROWS)))))
    assert beliefs(other) == beliefs(feed)


def test_every_format_and_spelling_gives_the_same_rows_once(run, save, feed, sent, tmp_path):
    rows = [("ios", 31.5, "a"), ("", -1234.5, "b"), ("NA", None, "a"), ("web", 0, "b")]
    as_json = "".join(
        json.dumps({"device": device or None, "age": age, "arm": arm, "reward": 1}) + "\n"
        for device, age, arm in rows
    )
    run("import", "feed", save(as_json, "log.jsonl"))
    assert set(sent) == set(rows)
    duckdb.read_json(str(tmp_path / "log.jsonl")).write_parquet(str(tmp_path / "log.parquet"))
    spellings = [
        HEADER + "ios,31.500000001,a,1\n,-1.2345e3,b,1\nNA,,a,1\nweb,-0.0,b,1\n",
        "Device;Age;Arm;Reward\nios;31,5;a;1\n;\N{MINUS SIGN}1.234,5;b;1\nNA;#N/A;a;1\nweb;0;b;1\n",
    ]
    for name in ["log.parquet", *(save(text, f"{n}.csv") for n, text in enumerate(spellings))]:
        assert "Already imported" in run("import", "feed", name).out
    assert feed.posteriors().trials.sum() == 4


@pytest.mark.parametrize(
    ("name", "last", "complaint"),
    [
        ("log.csv", "ios,young,a,1", "line 3, column 'age': 'young' is not a number"),
        ("log.csv", "ios,inf,a,1", "line 3, column 'age': 'inf' is not a number"),
        ("log.csv", "ios,1e39,a,1", "line 3, column 'age': '1e39' is not a number within"),
        ("log.csv", 'ios,"1,234",a,1', "column 'age': '1,234' may be 1.234 or 1234"),
        ("log.csv", " ios,30,a,1", "column 'device': ' ios' has spaces around it"),
        ("log.csv", "7.0,30,a,1", "give --features-as typed"),
        ("log.jsonl", '{"age": -Infinity}', "line 2, column 'age': '-inf' is not a number"),
    ],
)
def test_a_bad_value_is_located_and_nothing_is_stored(run, save, feed, name, last, complaint):
    first = {
        "log.csv": HEADER + "ios,30,new,1\n",
        "log.jsonl": '{"device": "ios", "age": 30, "arm": "new", "reward": 1}\n',
    }
    log = save(first[name] + last, name)
    assert complaint in run("import", "feed", log, "--add-arms", status=1).err
    assert (len(feed.posteriors()), len(feed.arms())) == (0, 2)


def test_a_feature_with_no_column_must_be_said_to_be_missing(run, save, feed):
    log = save("device,arm,reward\nios,a,1\n")
    assert "no column for 'age'" in run("import", "feed", log, status=1).err
    assert "did you mean 'age'" in run("import", "feed", log, "--without", "ag", status=1).err
    assert "leave --segment out" in run("import", "feed", log, "--segment", "device", status=1).err
    assert "Added 1 trial" in run("import", "feed", log, "--without", "age").out


def test_an_interrupted_import_counts_once_though_a_feature_is_added(run, save, feed, monkeypatch):
    monkeypatch.setattr(totals, "MIXED_PART_CELLS", 40)
    record = Bandit.record

    def failing(*arguments, **options):
        added = record(*arguments, **options)
        if options["key"].endswith("part1") and not options["validate_only"]:
            raise UnavailableError("no answer")
        return added

    with monkeypatch.context() as patch:
        patch.setattr(Bandit, "record", failing)
        run("import", "feed", save(HEADER + "".join(ROWS[::10])), status=1)
    feed.configure(buckets=Features(["device", "source"], numbers=["age"]))
    assert "Added 120 trials" in run("import", "feed", "log.csv", "--without", "source").out
    feed.configure(buckets=Features(["device"]))
    assert "would count twice" in run("import", "feed", "log.csv", status=1).err
    assert feed.posteriors().trials.tolist() == [100, 100]


def test_a_context_that_comes_again_is_one_cell_when_little_is_held(
    run, save, feed, sent, monkeypatch
):
    monkeypatch.setattr(reading, "_REMEMBERED", 2)
    monkeypatch.setattr(reading, "_ROWS_A_STEP", 7)
    run("import", "feed", save(HEADER + "".join(f'"é\n{n % 5}",{n % 5},a,1\n' for n in range(40))))
    assert sorted(sent) == [(f"é\n{n}", n, "a") for n in range(5)]
    assert feed.posteriors().trials.sum() == 40


def test_the_mixed_order_stays_as_bandits_remember_it(run, save, feed, sent):
    """Were it to change, every file that was ever imported would count again."""
    run("import", "feed", save(HEADER + "".join(f"ios,{age}.1,a,1\n" for age in range(6))))
    assert [round(age) for _, age, _ in sent] == [3, 5, 2, 4, 1, 0]
    key = "import:7e5106a2bbb760dbfbdddb782a21a73f:part0"
    assert not feed.record([None] * 6, ["a"] * 6, 1, 1, key=key, validate_only=True)
