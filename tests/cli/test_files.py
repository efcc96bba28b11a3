"""Every command that writes a file checks its place first: here, before it misses the bandit."""

import errno
import sys

import pytest

from betabucket_cli import files
from betabucket_cli.main import main

WRITERS = {
    "report": "report absent --output {}.html",
    "export": "export absent --output {}.csv",
    "backup": "backup {}.backup --bandit absent",
    "simulate": "simulate absent.toml --plot {}.html",
}


@pytest.fixture
def refusal(server, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("BETABUCKET_ADDRESS", server.address)

    def run(line):
        monkeypatch.setattr(sys, "argv", ["betabucket", *line.split()])
        with pytest.raises(SystemExit, match="1"):
            main()
        return capsys.readouterr().err

    return run


@pytest.mark.parametrize("line", WRITERS.values(), ids=WRITERS)
def test_a_folder_that_is_missing_or_read_only_is_named(refusal, line, tmp_path, monkeypatch):
    assert f"there is no folder {tmp_path / 'nowhere'};" in refusal(line.format("nowhere/out"))

    def read_only(**_):  # Permissions would not stop tests that run as root.
        raise OSError(errno.EROFS, "Read-only file system")

    monkeypatch.setattr(files, "TemporaryFile", read_only)
    assert f"cannot write in {tmp_path}: Read-only file system" in refusal(line.format("out"))


def test_a_folder_is_not_taken_for_a_file(refusal, tmp_path):
    (tmp_path / "out.html").mkdir()
    assert "out.html is a folder" in refusal(WRITERS["report"].format("out"))


def test_a_file_that_is_not_html_is_left_alone(refusal, tmp_path):
    (tmp_path / "data.csv").write_text("precious")
    assert "name it data.html" in refusal("report feed --output data.csv")
    assert (tmp_path / "data.csv").read_text() == "precious"


def test_an_error_of_the_system_is_given_in_words(refusal):
    assert refusal("restore absent.backup") == "error: absent.backup: No such file or directory\n"
