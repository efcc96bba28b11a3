import pytest


@pytest.fixture
def report(run, tmp_path):
    def make(name, *options):
        run("report", name, "--output", "report.html", *options)
        return tmp_path / "report.html"

    return make


@pytest.fixture
def view(browser):
    """Opens a file, and fails the test if the page has an error or asks for anything else."""
    from tests.cli.browsers import PATIENCE  # It needs Playwright, which some tests here do not.

    page, troubles = browser.new_page(offline=True), []
    page.set_default_timeout(PATIENCE)
    page.on("pageerror", troubles.append)
    page.on("console", lambda message: message.type == "error" and troubles.append(message.text))
    page.on("request", lambda ask: ask.url.startswith("http") and troubles.append(ask.url))

    def show(path):
        page.goto(path.as_uri())
        page.wait_for_selector("#contents a")
        return page

    yield show
    page.close()
    assert troubles == []
