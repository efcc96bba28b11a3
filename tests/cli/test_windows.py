"""The commands, on a Python without the modules, signals and calls that Windows lacks."""

import os
from pathlib import Path

import pytest

from tests.operating import PATIENCE, process


@pytest.fixture
def on_windows(server, tmp_path):
    folders = [str(Path(__file__).parent / "as_on_windows"), os.getenv("PYTHONPATH")]
    variables = {
        "PYTHONPATH": os.pathsep.join(filter(None, folders)),
        "BETABUCKET_ADDRESS": server.address,
    }

    def run(line, status=0):
        with process(*line.split(), env=variables, cwd=tmp_path) as child:
            printed, complaints = child.communicate(timeout=PATIENCE)
        assert child.returncode == status, complaints
        return complaints if status else printed

    return run


def test_the_commands_that_need_no_store_work(on_windows, save, counts, tmp_path):
    save('[bandits.feed]\narms = ["a"]\n', "bandits.toml")
    save("arm,reward\na,1\na,0\n", "log.csv")
    on_windows("apply bandits.toml")
    on_windows("import feed log.csv --arm arm --reward reward")
    assert counts() == {("default", "a"): (2, 1)}
    assert "feed" in on_windows("status feed")
    on_windows("export feed --output feed.csv")
    assert '"default","a",2' in (tmp_path / "feed.csv").read_text()
    on_windows("report feed --output report.html")
    assert "feed" in (tmp_path / "report.html").read_text()
    on_windows("backup feed.backup")
    assert "checked feed" in on_windows("restore feed.backup --check")
    assert "Audit passed" in on_windows("load --duration 0.2 --arms 2 --buckets 2")
    assert "regret" in on_windows("simulate --rates 0.1,0.2 --runs 1").lower()


@pytest.mark.parametrize("line", ["serve --listen 127.0.0.1:0", "demo", "restore feed.backup"])
def test_the_commands_that_need_a_store_say_where_to_run(on_windows, tmp_path, line):
    assert "On Windows, run it in WSL" in on_windows(line, status=1)
    assert not (tmp_path / "betabucket-data").exists()
