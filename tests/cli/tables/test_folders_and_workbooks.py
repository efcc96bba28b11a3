import duckdb
import openpyxl
import pytest


@pytest.fixture
def part(tmp_path):
    def part(name, row="'a' AS arm, 1 AS reward"):
        path = tmp_path / "logs" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        duckdb.execute(f"COPY (SELECT {row}) TO '{path}' (FORMAT parquet)")

    return part


def test_a_folders_files_may_differ_and_its_partitions_are_text(run, part, feed, counts):
    part("segment=007/000000_0")
    part("segment=a%3Ab/part-0.parquet", "0.0 AS reward, [1] AS more, 'a' AS arm")
    part("segment=NULL/part-0.parquet")
    error = run("import", "feed", "logs", "--add-arms", status=1).err
    assert "logs/segment=NULL/part-0.parquet, row 1, column 'segment': 'NULL' may mark" in error
    run("import", "feed", "logs", "--add-arms", "--not-missing", "NULL")
    assert counts() == {("007", "a"): (1, 1), ("a:b", "a"): (1, 0), ("NULL", "a"): (1, 1)}


def test_a_folder_that_has_grown_does_not_count_twice(run, part, feed, counts):
    part("day=9/part-0.parquet")
    run("import", "feed", "logs", "--add-arms")
    assert "Already imported" in run("import", "feed", "logs").out
    part("day=10/part-0.parquet", "'a' AS arm, 0 AS reward")
    assert "holds files that were imported before" in run("import", "feed", "logs", status=1).err
    run("import", "feed", "logs/day=10")
    assert counts() == {("default", "a"): (2, 1)}


@pytest.mark.parametrize(
    ("stray", "message"),
    [
        ("_delta_log/0.json", "may hold deleted rows"),
        ("_temporary/0/part-1.parquet", "still being written"),
        ("day=1/notes.txt", "day=1/notes.txt cannot be read as Parquet"),
    ],
)
def test_a_folder_that_is_not_plain_parquet_is_refused(run, save, part, feed, stray, message):
    part("day=1/part-0.parquet")
    save("not Parquet, whatever its name", f"logs/{stray}")
    assert message in run("import", "feed", "logs", "--add-arms", status=1).err


def test_a_workbooks_faults_are_named_by_its_rows(run, feed, counts, tmp_path):
    def saved(*rows, merged=None):
        book = openpyxl.Workbook()
        book.active.sheet_state = "hidden"
        sheet = book.create_sheet()
        for row in [[], ["Clicks"], ["segment", "arm", "reward"], ["new", 14, True], *rows]:
            sheet.append([None, *row])
        sheet.merge_cells(merged or "B2:D2")
        book.save(tmp_path / "log.xlsx")
        return "import", "feed", "log.xlsx", "--add-arms"

    for segment, message in [(10**15, "rounded id"), ("#REF!", "may mark"), ("new ", "spaces")]:
        error = run(*saved([], [segment, "a", 1]), status=1).err
        assert "row 6, column 'segment'" in error
        assert message in error
    error = run(*saved([None, "a", 1], merged="B4:B5"), status=1).err
    assert "row 4, column 'segment': cells are merged" in error
    assert "the first sheet of log.xlsx" in run(*saved(), "--arm", "item", status=1).err
    run(*saved(["007", 14.0, 0.5], ["007", "14", "0,25"]), "--decimal", ",")
    assert counts() == {("new", "14"): (1, 1), ("007", "14"): (2, 0.75)}
    openpyxl.Workbook().save(tmp_path / "log.xlsx")
    assert "empty first sheet" in run("import", "feed", "log.xlsx", status=1).err
