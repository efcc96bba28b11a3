import shutil
import sys
from typing import NamedTuple

import pytest

from betabucket_cli.main import main


class Result(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def run(server, tmp_path, monkeypatch, capsys):
    """The command line, in this process, against the test's server and in its folder."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0):
        line = ["betabucket", *map(str, arguments), "--address", server.address, "--timeout", "30"]
        monkeypatch.setattr(sys, "argv", line)
        with pytest.raises(SystemExit) as stopped:
            main()
        result = Result(stopped.value.code, *capsys.readouterr())
        assert result.status == status, result.err
        return result

    return run


@pytest.fixture
def save(tmp_path):
    def save(content, name="log.csv"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return name

    return save


@pytest.fixture
def counts(client):
    def counts(name="feed"):
        cells = client.bandit(name).posteriors()
        return {(cell.bucket, cell.arm): (cell.trials, cell.successes) for cell in cells}

    return counts


@pytest.fixture
def feed(client):
    return client.create_bandit("feed")


@pytest.fixture(scope="module")
def browser():
    if (chromium := shutil.which("chromium") or shutil.which("google-chrome")) is None:
        pytest.skip("there is no Chromium on PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as driver:
        yield driver.chromium.launch(
            executable_path=chromium, args=["--disable-gpu", "--disable-quic"]
        )
