import shutil

import numpy as np
import pytest
from typer.testing import CliRunner

from betabucket import Features, Hashed, Segments
from betabucket_cli.console import CommandError
from betabucket_cli.main import app

ODD_NAMES = ["</script><b>bold</b>", '<a href="#">link</a>', "007", "新しい", "مرحبا", "&amp; %{x}"]


@pytest.fixture
def run(server):
    def invoke(*words):
        words = [*map(str, words), "--address", server.address]
        assert CliRunner().invoke(app, words, catch_exceptions=False).exit_code == 0

    return invoke


@pytest.fixture
def report(run, tmp_path):
    def make(name):
        run("report", name, "--output", tmp_path / "report.html")
        return tmp_path / "report.html"

    return make


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if (chromium := shutil.which("chromium") or shutil.which("google-chrome")) is None:
        pytest.skip("there is no Chromium on PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(
            executable_path=chromium, args=["--disable-gpu", "--disable-quic"]
        )


@pytest.fixture
def view(browser):
    """Opens a file, and fails the test if the page has an error or asks for anything else."""
    page, troubles = browser.new_page(offline=True), []
    page.set_default_timeout(120_000)
    page.on("pageerror", troubles.append)
    page.on("console", lambda message: message.type == "error" and troubles.append(message.text))
    page.on("request", lambda ask: ask.url.startswith("http") and troubles.append(ask.url))

    def show(path):
        page.goto(path.as_uri())
        return page

    yield show
    page.close()
    assert troubles == []


def test_the_report_answers_first_and_a_segment_can_be_chosen(server, client, report, view):
    bandit = client.create_bandit("feed", ["news", "sport"], exploration_ratio=0.5)
    segments = [f"s{n}" for n in range(30) for _ in "ab"]
    successes = [300, 100] * 29 + [100, 300]
    bandit.record(segments, ["news", "sport"] * 30, [1000] * 60, successes)
    for _ in range(3):
        batch = bandit.select_batch(["s0"] * 1000)
        rates = np.where(batch.explored, 0.3, 0.15)
        bandit.update_batch(batch.ids, 1.0 * (np.random.default_rng(0).random(1000) < rates))
        server.advance(600)

    page = view(report("feed"))
    assert page.inner_text("h1") == "There is a clear winner in all 30 segments"
    assert "Exploring paid" in page.inner_text(".cards")
    for chart in ("heat-map", "intervals", "curves", "lift", "shares", "rates"):
        assert page.locator(f"#{chart} :is(.trace, .hm)").count()
    page.click("#next")
    page.click("#bucket-table tbody tr:has-text('s13')")
    assert page.inner_text("#detail-title") == "Segment s13"
    page.select_option("#filter", "differs")
    assert page.inner_text("#range") == "1–1 of 1"
    assert page.inner_text("#verdict").startswith("“sport” wins")
    page.fill("#search", "nothing like it")
    assert page.inner_text("#range") == "None match"


def test_names_stay_text(client, report, view):
    bandit = client.create_bandit("odd", ODD_NAMES)
    for segment in ODD_NAMES:
        bandit.record([segment] * 6, ODD_NAMES, [1000] * 6, [500, 9, 9, 9, 9, 9])
    page = view(report("odd"))
    assert page.inner_text("h1") == f"“{ODD_NAMES[0]}” wins in all 6 segments"
    for place in ("#bucket-table td:first-child", "#heat-map .ytick", "#heat-map .xtick"):
        assert sorted(page.locator(place).all_text_contents()) == sorted(ODD_NAMES)
    assert page.locator("main :is(a, b)").count() == 0


def test_features_have_a_report_in_which_their_names_stay_text(client, report, view):
    name = ODD_NAMES[0]
    bandit = client.create_bandit("odd", ["a", "b"], Features([name], numbers=["age"]))
    contexts = {name: [each for each in ODD_NAMES for _ in "ab"], "age": [30] * 12}
    bandit.record(contexts, ["a", "b"] * 6, 2000, [600, 200] * 5 + [200, 600])
    page = view(report("odd"))
    assert f"“{name}” changes which arm is best" == page.inner_text("h1")
    assert page.locator("#feature-table td:first-child").all_text_contents() == [name, "age"]
    page.select_option("#feature", label=name)
    listed = page.locator("#bucket-table td:first-child").all_text_contents()
    assert sorted(listed) == sorted(f"{name}={value}" for value in ODD_NAMES)
    page.select_option("#filter", "differs")
    assert page.inner_text("#detail-title") == f"For {name}={ODD_NAMES[-1]}"
    assert page.inner_text("#verdict").startswith("“b” wins")
    assert "Trials" not in page.inner_text("#cell-table")
    assert page.locator("main :is(a, b)").count() == 0
    page.set_viewport_size({"width": 390, "height": 800})
    assert view(report("odd")).evaluate("document.documentElement.scrollWidth") == 390


def test_a_name_cannot_reverse_the_sentence_around_it(client, report, view):
    arms = ["a\u202eb", "c"]
    client.create_bandit("odd", arms).record([None] * 2, arms, [1000] * 2, [500, 9])
    page = view(report("odd"))
    for place in ("h1", "#verdict"):
        assert page.inner_text(place).startswith("“a\\u202eb” wins")


def test_an_arm_that_has_left_is_mentioned_and_keeps_its_column(client, report, view):
    arms = [f"arm{n}" for n in range(30)]
    bandit = client.create_bandit("feed", arms)
    bandit.record([None] * 30, arms, [9000] + [1000] * 29, [3000] + [50] * 29)
    bandit.retire_arms(["arm0"])
    page = view(report("feed"))
    assert "leave out 1 arm not in the pool" in page.inner_text(".lede")
    assert "arm0" in page.locator("#heat-map .xtick").all_text_contents()


def test_an_empty_bandit_has_a_report(client, report, view):
    client.create_bandit("new", ["a"])
    assert view(report("new")).inner_text("h1") == "There are no outcomes yet"


def test_segments_with_no_arms_have_a_report(client, report, view):
    client.create_bandit("new", buckets=Segments(["x", "y"]))
    page = view(report("new"))
    assert page.inner_text("#verdict") == "There are no arms to compare here."
    assert page.is_hidden("#curves")


def test_a_lone_arm_is_not_said_to_lead(client, report, view):
    client.create_bandit("lone", ["a"]).record([None], ["a"], [1000], [100])
    assert view(report("lone")).inner_text("#verdict") == "“a” has no rival here."


def test_a_file_that_is_not_html_is_left_alone(run, tmp_path):
    (tmp_path / "data.csv").write_text("precious")
    with pytest.raises(CommandError, match=r"name it data\.html"):
        run("report", "feed", "--output", tmp_path / "data.csv")
    assert (tmp_path / "data.csv").read_text() == "precious"


def test_the_upworthy_report_has_its_totals_and_winners(client, run, report, public_data):
    bandit = client.create_bandit("upworthy")
    columns = "--arm arm --segment test_id --trials impressions --successes clicks --add-arms"
    run("import", "upworthy", public_data / "upworthy.csv", *columns.split())
    text, summary = report("upworthy").read_text("utf-8"), bandit.analysis(busiest=1).summary
    assert "64,202,796 trials" in text
    assert "844,221 rewards" in text
    assert summary.settled > 50
    assert not summary.overall_settled  # An arm's number means nothing outside its own test.


def test_the_open_bandit_report_says_that_there_is_too_little(client, run, report, public_data):
    features = [f"user_feature_{n}" for n in range(4)]
    client.create_bandit("fashion", buckets=Hashed(features, 1024))
    columns = "--arm item_id --reward click --add-arms"
    run("import", "fashion", public_data / "open_bandit_men.csv", *columns.split())
    text = report("fashion").read_text("utf-8")
    for phrase in ("no clear winner", "10,000 trials", "46 rewards", "Most buckets are starved"):
        assert phrase in text
