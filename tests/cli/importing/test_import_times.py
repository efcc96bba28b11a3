import duckdb
import pytest

from betabucket import Bandit, Features, Segments
from betabucket_cli.importing import totals
from tests.servers import START

DAY = 86_400
NEW_YEAR = 1_735_689_600  # of 2025
LOG = """when,f,arm,reward
2025-01-03T01:30:00+01:00,x,a,1
2025-01-01,x,a,1
1735691400,x,a,0
2025-01-02 00:59:59 UTC,x,b,1
"""
TIMED = ("--time", "when", "--add-arms")


@pytest.mark.parametrize("buckets", [Segments(), Features(["f"])])
def test_rows_go_by_the_hour_oldest_first_and_count_once(run, save, client, buckets, monkeypatch):
    feed, record, sent = client.create_bandit("feed", buckets=buckets), Bandit.record, []

    def noting_times(*arguments, **options):
        sent.extend([] if options["validate_only"] else options["occurred_at"] or [])
        return record(*arguments, **options)

    monkeypatch.setattr(Bandit, "record", noting_times)
    monkeypatch.setattr(totals, "PART_CELLS", 2)
    run("import", "feed", save(LOG), *TIMED)
    header, *rows = LOG.splitlines(keepends=True)
    again = run("import", "feed", save(header + "".join(reversed(rows)), "again.csv"), *TIMED)
    assert "Already imported" in again.out
    assert "would count twice" in run("import", "feed", "log.csv", status=1).err
    timeline = feed.analysis().timeline
    assert sent == timeline.starts == [NEW_YEAR + DAY * n for n in range(3)]
    assert (timeline.trials, timeline.successes) == ([2, 1, 1], [1, 1, 1])


@pytest.mark.parametrize(
    ("buckets", "long_context"), [(Segments(), 300), (Segments(), 0), (Features(["f"]), 300)]
)
def test_the_same_rows_count_once_with_and_without_their_times(
    run, save, client, buckets, long_context, monkeypatch
):
    monkeypatch.setattr(totals, "LONG_CONTEXT", long_context)
    header, *rows = LOG.splitlines(keepends=True)
    timed = save(LOG), *TIMED
    untimed = save(header + "".join(reversed(rows)), "again.csv"), "--add-arms"
    for had, first, second in [("with", timed, untimed), ("without", untimed, timed)]:
        client.create_bandit(had, buckets=buckets)
        run("import", had, *first)
        assert f"imported {had} --time" in run("import", had, *second, status=1).err
    year_before = save(LOG.replace("2025", "2024"), "earlier.csv")
    assert "Added 4 trials" in run("import", "with", year_before, *TIMED).out


@pytest.mark.parametrize("kind", ["DATE", "TIMESTAMP", "TIMESTAMP_NS"])
def test_parquet_times_age_the_history(run, client, kind):
    feed = client.create_bandit("feed", half_life=START - NEW_YEAR)
    row = f"""SELECT '2025-01-01'::{kind} AS "when", 'a' AS arm, 1 AS reward"""
    duckdb.execute(f"COPY ({row}) TO 'log.parquet'")
    run("import", "feed", "log.parquet", *TIMED)
    assert feed.posteriors()[0].alpha == pytest.approx(1.5)


@pytest.mark.parametrize(
    ("time", "message"),
    [
        ("", "the time is missing"),
        ("01/02/2025", "is not a time such as"),
        ("45658", "is not a time such as"),
        ("1735689600000", "milliseconds"),
        ("2999-01-01", "in the future"),
        ("1900-01-01", "before 1990"),
    ],
)
def test_a_bad_time_names_its_line_and_nothing_counts(run, save, feed, counts, time, message):
    error = run("import", "feed", save(f"{LOG}{time},x,a,1\n"), *TIMED, status=1).err
    assert "line 6, column 'when'" in " ".join(error.split())
    assert message in " ".join(error.split())
    assert counts() == {}
