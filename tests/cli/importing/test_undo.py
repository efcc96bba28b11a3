import pytest

from betabucket import Bandit, UnavailableError
from betabucket_cli.importing import totals

ROWS = [
    f"user-{n % 7},arm-{n % 3},{n % 10 / 10},{n % 2},{n % 10 * 7},2025-01-{n % 9 + 1:02}\n"
    for n in range(300)
]
HEADER = "user,arm,click,sale,spent,day\n"
CLICKS = ("--segment", "user", "--reward", "click", "--add-arms")


@pytest.fixture
def log(save, monkeypatch):
    monkeypatch.setattr(totals, "PART_CELLS", 10)
    return "import", "feed", save(HEADER + "".join(ROWS))


def test_an_import_is_taken_back_once_and_its_file_can_come_again(run, log, feed, counts):
    times = "--time", "day", "--value", "spent"
    feed.add_arms("arm-0")
    feed.record(["user-0"], ["arm-0"], 10, 3)
    assert "never imported" in run(*log, *CLICKS, *times, "--undo", status=1).err
    run(*log, *CLICKS, *times)
    assert "with other options" in run(*log, "--reward", "sale", "--undo", status=1).err
    assert "Would take 300 trials" in run(*log, *CLICKS, *times, "--undo", "--dry-run").out
    assert "Took 300 trials" in run(*log, *CLICKS, *times, "--undo").out
    assert counts() == {("user-0", "arm-0"): (10, pytest.approx(3))}
    assert not feed.posteriors().values.any()

    run(*log, "--reward", "sale")
    assert "Already undone" in run(*log, *CLICKS, *times, "--undo").out
    assert "would count twice" in run(*log, *CLICKS, *times, status=1).err
    run(*log, "--reward", "sale", "--undo")
    assert "Added 300 trials" in run(*log, *CLICKS, *times).out


def test_an_undo_can_be_cut_short_and_so_can_its_import(run, log, feed, counts, monkeypatch):
    record = Bandit.record

    def cut_short(*arguments, writes):
        def failing(*columns, validate_only, **options):
            nonlocal writes
            done = record(*columns, validate_only=validate_only, **options)
            if (writes := writes - (not validate_only)) == 0:
                raise UnavailableError("the server is away")
            return done

        with monkeypatch.context() as patch:
            patch.setattr(Bandit, "record", failing)
            assert "stopped part way" in run(*log, *CLICKS, *arguments, status=1).err

    for writes in (1, 4, 5):  # There are three parts, and then three marks.
        label = "--label", writes
        cut_short(*label, writes=6 if writes > 2 else 4)
        cut_short(*label, "--undo", writes=writes)
        assert "another file" not in run(*log, *CLICKS, *label, "--undo").out
        assert counts() == {}
    assert "Added 300 trials" in run(*log, "--reward", "sale", *label).out


def test_a_sorted_copy_undoes_the_import_too(run, log, save, feed, counts):
    run(*log, *CLICKS)
    copy = save(HEADER + "".join(sorted(ROWS)), "sorted.csv")
    assert "undo it too" in run("import", "feed", copy, *CLICKS, "--undo").out
    assert counts() == {}
    assert "Added 300 trials" in run(*log, *CLICKS).out


def test_rewards_by_id_are_not_undone(run, log, feed):
    assert "retract" in run(*log, "--id", "user", "--undo", status=1).err
