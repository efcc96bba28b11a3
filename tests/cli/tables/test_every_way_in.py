"""The same context lands in the same bucket, whichever way it comes in."""

import json
from datetime import UTC, datetime
from decimal import Decimal
from urllib.parse import quote

import mmh3
import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from betabucket import Hashed
from tests.client.zones import in_tokyo

BUCKETS = Hashed(["age", "app", "id", "user.country"], 2**31 - 1)
ID = 2**60 + 1
TEXTS = [
    ("30", "true", str(ID), "NA"),
    ("", "false", "7", "São Tomé/50%=a+b"),
    ("14", "", "", ""),
]
EXPECTED = [mmh3.hash("\x1f".join(row), signed=False) % BUCKETS.count for row in TEXTS]

NESTED = [
    {"age": 30.0, "app": True, "id": ID, "user": {"country": "NA"}},
    {"app": False, "id": 7, "user": {"country": "São Tomé/50%=a+b"}},
    {"age": 14, "app": None, "user": None},
]
STRUCTS = pa.Table.from_pylist(NESTED)
FLAT = STRUCTS.flatten()
COLUMNS = FLAT.to_pydict()


def masked(column):
    return np.ma.array([value or column[0] for value in column], mask=[v is None for v in column])


def with_type(name, kind):
    return FLAT.set_column(FLAT.column_names.index(name), name, FLAT[name].cast(kind))


def structured():
    array = np.ma.zeros(3, list(zip(COLUMNS, ["f4", "?", "i8", "U20"], strict=True)))
    for name, column in COLUMNS.items():
        for row, value in enumerate(column):
            array[name][row] = np.ma.masked if value is None else value
    return array


IN_MEMORY = {
    "nested rows": NESTED,
    "rows": FLAT.to_pylist(),
    "texts": [dict(zip(BUCKETS.features, [t or "\\N" for t in row], strict=True)) for row in TEXTS],
    "lists": COLUMNS,
    "lists of dicts": STRUCTS.to_pydict(),
    "decimals": COLUMNS | {"age": [Decimal("30.00"), Decimal("NaN"), Decimal(14)]},
    "masked arrays": COLUMNS | {name: masked(COLUMNS[name]) for name in ("id", "user.country")},
    "a structured array": structured(),
    "pandas": pd.DataFrame(COLUMNS | {"id": pd.array(COLUMNS["id"], "Int64")}),
    "pandas objects": pd.DataFrame(STRUCTS.to_pydict(), dtype=object),
    "pandas categories": pd.DataFrame(COLUMNS, dtype=object).astype("category"),
    "pandas on Arrow": STRUCTS.to_pandas(types_mapper=pd.ArrowDtype),
    "Polars": pl.DataFrame(FLAT),
    "Polars structs": pl.DataFrame(STRUCTS),
    "Arrow": FLAT,
    "Arrow structs": STRUCTS,
    "a record batch": STRUCTS.to_batches()[0],
    "chunks": pa.concat_tables([STRUCTS[:1], STRUCTS[1:]]),
    "dictionaries": pa.table({name: FLAT[name].dictionary_encode() for name in COLUMNS}),
    "float32": with_type("age", pa.float32()),
}


def with_outcomes(table):
    return table.append_column("arm", [["a"] * 3]).append_column("reward", [[1] * 3])


def parquet(table):
    return lambda path: pq.write_table(with_outcomes(table), path)


def csv(mark):
    rows = [[*BUCKETS.features, "arm", "reward"], *([*row, "a", "1"] for row in TEXTS)]
    text = "".join(",".join(value or mark for value in row) + "\n" for row in rows)
    return lambda path: path.write_text(text, "utf-8")


def json_lines(rows):
    text = "".join(json.dumps(row | {"arm": "a", "reward": 1}) + "\n" for row in rows)
    return lambda path: path.write_text(text)


def from_pandas(path):
    IN_MEMORY["pandas"].assign(arm="a", reward=1).to_csv(path)


def workbook(path):
    book, table = openpyxl.Workbook(), with_outcomes(with_type("id", pa.string()))
    for row in [["Clicks in May"], [], table.column_names, *map(dict.values, table.to_pylist())]:
        book.active.append([None, *row])
    book.active["B5"] = "#N/A"
    book.create_sheet("Notes").append(["arm", "reward"])
    book.save(path)


def as_spark_writes(path):
    for number, (age, _, _, country) in enumerate(TEXTS):
        values = [quote(value, " +ãé") or "__HIVE_DEFAULT_PARTITION__" for value in (country, age)]
        folder = path / f"user.country={values[0]}" / f"age={values[1]}"
        folder.mkdir(parents=True)
        stored = with_outcomes(FLAT).drop_columns(["user.country", "age"])[number : number + 1]
        pq.write_table(stored, folder / "part-00000.c000.snappy.parquet")
        (folder / ".part-00000.c000.snappy.parquet.crc").write_bytes(b"crc\0")
    (path / "_SUCCESS").write_text("{}")


FILES = {
    "empty.csv": csv(""),
    "mysql.csv": csv("\\N"),
    "excel.csv": csv("#N/A"),
    "dump.csv --missing NULL": csv("NULL"),
    "pandas.csv --features-as typed": from_pandas,
    "nested.jsonl": json_lines(NESTED),
    "flat.jsonl": json_lines(FLAT.to_pylist()),
    "flat.parquet": parquet(FLAT),
    "structs.parquet": parquet(STRUCTS),
    "float32.parquet": parquet(with_type("age", pa.float32())),
    "decimal.parquet": parquet(with_type("age", pa.decimal128(10, 2))),
    "book.xlsx": workbook,
    "spark": as_spark_writes,
}


@pytest.fixture
def feed(client):
    return client.create_bandit("feed", ["a"], BUCKETS)


def test_a_context_has_one_bucket_on_every_way_in(run, feed, counts, tmp_path):
    def assert_counted(times, way):
        assert counts() == {(bucket, "a"): (times, times) for bucket in EXPECTED}, way

    for way, contexts in IN_MEMORY.items():
        assert feed.select_batch(contexts).buckets == EXPECTED, way
        if isinstance(contexts, list):
            assert [feed.select(context).bucket for context in contexts] == EXPECTED, way
    for times, (way, contexts) in enumerate(IN_MEMORY.items(), 1):
        feed.record(contexts, ["a"] * 3, 1, 1)
        assert_counted(times, way)
    for times, (way, write) in enumerate(FILES.items(), len(IN_MEMORY) + 1):
        name, *options = way.split()
        write(tmp_path / name)
        run("import", "feed", name, *options, "--label", name)
        assert_counted(times, way)


@in_tokyo()
def test_a_time_with_no_zone_is_utc_on_every_way_in(run, client, tmp_path):
    feed, midnight = client.create_bandit("feed", ["a"]), datetime(2025, 7, 1)
    frame = pd.DataFrame({"arm": ["a"], "reward": [1], "at": [midnight]})
    for table in (frame, pl.DataFrame(frame), pa.table(frame)):
        feed.record([None], table["arm"], 1, table["reward"], occurred_at=table["at"])
    frame.to_csv(tmp_path / "log.csv")
    frame.to_excel(tmp_path / "log.xlsx")
    frame.to_parquet(tmp_path / "log.parquet")
    frame.to_json(tmp_path / "log.jsonl", orient="records", lines=True, date_format="iso")
    for name in ("log.csv", "log.xlsx", "log.parquet", "log.jsonl"):
        run("import", "feed", name, "--time", "at", "--label", name)
    timeline = feed.analysis().timeline
    assert (timeline.starts, timeline.trials) == ([midnight.replace(tzinfo=UTC).timestamp()], [7])
