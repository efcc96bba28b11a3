import time
from pathlib import Path

import pytest

from betabucket import Client, aio
from tests.docs.pages import run_page
from tests.servers import LocalServer

ROOT = Path(__file__).parents[2]
PAGES = [
    "README.md",
    "docs/analysis.md",
    "docs/clients.md",
    "docs/prefetching.md",
    "docs/http.md",
    "docs/lists.md",
    "docs/probabilities.md",
    "docs/howto/cold-start.md",
    "docs/howto/delayed-rewards.md",
    "docs/howto/existing-ranker.md",
    "docs/howto/many-features.md",
    "docs/howto/people.md",
    "docs/howto/revenue.md",
    "docs/howto/second-day.md",
    "docs/howto/shadow-mode.md",
]


@pytest.fixture
def server(tmp_path):
    with LocalServer(tmp_path / "data", http="0") as running:
        yield running


@pytest.fixture(autouse=True)
def _readers_setting(monkeypatch, tmp_path, request):
    """A scratch folder, a server whose clock starts now, and clients that default to it."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("tests.servers.START", time.time())
    server = request.getfixturevalue("server")
    for kind in (Client, aio.Client):
        monkeypatch.setattr(kind.__init__, "__defaults__", (server.address,))


@pytest.mark.parametrize("page", PAGES)
def test_a_page_runs_and_prints_what_it_shows(page, server):
    assert run_page(ROOT / page, server) > 0


def test_a_page_that_shows_the_wrong_output_fails(server, tmp_path):
    page = tmp_path / "page.md"
    page.write_text("```python\nprint(1 + 1)\n```\n\n```output\n3\n```\n")
    with pytest.raises(AssertionError, match=r"page\.md:5 shows"):
        run_page(page, server)


def test_every_way_to_name_the_usual_server_reaches_the_tests_own(server, client, tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "<!-- test: skip -->\n```python\nraise SystemExit\n```\n"
        "```python\nfrom betabucket import Client\n"
        "Client(timeout=30).create_bandit('a')\nClient('localhost:50051').create_bandit('b')\n```\n"
    )
    assert run_page(page, server) == 1
    assert client.list_bandits() == ["a", "b"]
