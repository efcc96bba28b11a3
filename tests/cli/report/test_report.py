from dataclasses import replace

import numpy as np
import pytest

from betabucket import BucketStatus, Features, Hashed, Segments
from betabucket_cli.report import html
from tests.cli.browsers import A4, ODD_NAMES, PHONE, expect, overflowing, texts
from tests.replicas import eventually

BUCKET_NAMES, CELL_NAMES = "#bucket-table tbody a", "#cell-table tbody th bdi"
MARKUP = 'main :is(b, a[href="#"])'


@pytest.fixture
def rendered(tmp_path):
    def write(analysis):
        (tmp_path / "report.html").write_text(html.render(analysis), "utf-8")
        return tmp_path / "report.html"

    return write


@pytest.fixture
def feed(server, client):
    """Thirty segments, of which only the last prefers sport, with a control group."""
    bandit = client.create_bandit("feed", ["news", "sport"], exploration_ratio=0.5)
    segments = [f"s{n}" for n in range(30) for _ in "ab"]
    trials = np.repeat(np.arange(1030, 1000, -1), 2)
    bandit.record(segments, ["news", "sport"] * 30, trials, [300, 100] * 29 + [100, 300])
    for _ in range(3):
        batch = bandit.select_batch(["s0"] * 1000)
        rates = np.where(batch.explored, 0.3, 0.15)
        bandit.update_batch(batch.ids, 1.0 * (np.random.default_rng(0).random(1000) < rates))
        server.advance(600)
    return bandit


def test_the_answers_come_first_and_fit_a_phone_paper_and_the_dark(feed, report, view):
    page = view(report("feed"))
    assert page.inner_text("h1") == "There is a clear winner in all 30 segments"
    assert page.inner_text("#covers") == "Covers all time up to 2027-01-15 08:30 UTC."
    assert "Exploring paid" in page.inner_text(".cards")
    for marks in ("#curves .line", "#lift .point", "#shares .target", "#rates .line"):
        assert page.locator(marks).count()

    page.set_viewport_size(PHONE)
    assert overflowing(page, "html, #heat-map") == []
    page.emulate_media(color_scheme="dark")
    expect(page.locator("body")).to_have_css("background-color", "rgb(18, 22, 28)")
    page.set_viewport_size(A4)
    page.emulate_media(media="print")
    expect(page.locator("body")).to_have_css("background-color", "rgb(255, 255, 255)")
    assert overflowing(page, "html, .scroll") == []


def test_history_and_focus_follow_the_selection(feed, report, view):
    page = view(report("feed"))
    title = page.locator("#detail-title")
    page.press("#bucket-next", "Enter")
    expect(page.locator("#bucket-next")).to_be_focused()
    page.press("#row-s13", "Enter")
    expect(title).to_have_text("Segment s13")
    expect(title).to_be_focused()
    page.click("#bucket-table tr:has(#row-s14) td:last-child")
    expect(title).to_have_text("Segment s14")

    page.go_back()
    expect(title).to_have_text("Segment s13")
    page.go_back()
    expect(page.locator("#row-s13")).to_be_focused()
    page.go_forward()
    expect(title).to_have_text("Segment s13")
    page.reload()
    expect(title).to_be_focused()
    assert texts(page, "[aria-current]") == ["s13"]
    assert page.inner_text("#bucket-range") == "13–24 of 30 segments"


def test_every_segment_is_searched_and_sorted(feed, report, view, monkeypatch):
    monkeypatch.setattr(html, "BUCKETS", 5)
    feed.record([f"t{n}" for n in range(1500)], ["news"] * 1500, 1, 0)
    page = view(report("feed"))
    page.fill("#search", "S29")
    assert page.inner_text("#verdict").startswith("“sport” wins")
    assert "2,002 trials" in page.inner_text("#traffic")
    assert "the arms of the busiest 5 segments" in page.inner_text("#detail")

    page.fill("#search", "s29 (")
    assert page.inner_text("#nothing-found p >> nth=0") == "No segment matches “s29 (”."
    assert texts(page, "#detail-title, #heat-map") == []
    page.go_back()
    expect(page.locator("#search")).to_have_value("")

    page.press("#bucket-by-name", "Enter")
    assert texts(page, BUCKET_NAMES)[:3] == ["s0", "s1", "s2"]
    page.keyboard.press("Space")
    assert texts(page, BUCKET_NAMES)[:2] == ["t1499", "t1498"]
    assert texts(page, "#bucket-table [aria-sort=descending]") == ["Segment"]
    page.select_option("#filter", "differs")
    assert texts(page, BUCKET_NAMES) == ["s29"]


def test_hash_buckets_are_found_by_value_after_a_restart(server, client, report, view, monkeypatch):
    bandit = client.create_bandit("feed", ["a"], Hashed(["country", "device"], 1000))
    countries, long = ["DE", "DE", "New Zealand", "FR"], "x" * 50
    contexts = {"country": countries, "device": ["ios", "desktop", "desktop", long]}
    bandit.record(contexts, ["a"] * 4, [900, 800, 700, 600], 50)
    server.restart()
    monkeypatch.setattr(html, "BUCKETS", 1)
    page = view(report("feed"))
    for query, found in {
        "de": ["country=DE, device=ios", "country=DE, device=desktop"],
        "device=desktop DE": ["country=DE, device=desktop"],
        "new zealand, desk": ["country=New Zealand, device=desktop"],
        long: [f"country=FR, device={long[:19]}…{long[:19]}"],
    }.items():
        page.fill("#search", query)
        assert texts(page, "#bucket-table th small") == found


def test_all_arms_can_be_seen_and_long_names_told_apart(client, report, view):
    padding = "a-very-long-campaign-name-" * 3
    arms = [f"{padding}{n % 2}-{padding}{n // 2}" for n in range(30)]
    bandit = client.create_bandit("feed", arms)
    for segment in (f"{padding}x", f"{padding}y"):
        bandit.record([segment] * 30, arms, [9000, *range(1001, 1030)], [3000] + [50] * 29)
    bandit.retire_arms(arms[:1])
    page = view(report("feed"))
    assert "leave out 1 arm not in the pool" in page.inner_text(".lede")
    page.click("#cell-by-trials")
    busiest = ["9,000", *(f"1,0{n}" for n in range(29, 18, -1))]
    assert texts(page, "#cell-table td:nth-child(6)") == busiest
    page.click("#cell-more")
    places = {CELL_NAMES: 30, BUCKET_NAMES: 2, "#heat-map thead th": 12, "#detail .legend li": 6}
    for place, count in places.items():
        assert len(set(texts(page, place))) == count
        assert max(map(len, texts(page, place))) < 60
    # The arm that has left was the busiest, so it keeps a column on the first page.
    assert page.locator(f"#heat-map thead [title='{arms[0]}']").count() == 1


def test_a_tie_names_the_arms_that_share_the_lead(client, rendered, view):
    bandit = client.create_bandit("feed", [*"abc"])
    bandit.record([*"xxxy"], [*"abca"], [10**6] * 3 + [1], [300_100, 300_000, 100_000, 0])
    analysis = bandit.analysis()
    tied = replace(analysis.buckets[0], status=BucketStatus.TIED, tied_arms=["a", "b"])
    page = view(rendered(replace(analysis, buckets=[tied, analysis.buckets[1]])))
    assert page.inner_text("#verdict").startswith("“a” and “b” share the lead. Choosing “a” loses")
    assert texts(page, "#heat-map .mark") == ["=", "="]


def test_a_timeline_of_many_days_shows_dates_and_a_pause(server, client, report, view):
    bandit = client.create_bandit("feed", ["a", "b"])
    for hours in [8] * 30 + [5 * 24] + [8] * 30:
        bandit.update_batch(bandit.select_batch([None] * 20).ids, [1] * 5 + [0] * 15)
        server.advance(hours * 3600)
    page = view(report("feed"))
    assert page.inner_text("#time-span").startswith("2027-01-15")
    assert texts(page, "#rates .x-axis span") == ["21 Jan", "28 Jan", "4 Feb"]
    steps = page.locator("#rates .target")
    assert max(np.diff(steps.evaluate_all("all => all.map(each => each.getBBox().x)"))) > 15
    steps.last.hover()
    expect(page.locator("#rates + .readout")).to_contain_text("2027-02-0")
    expect(page.locator("#rates + .readout")).to_contain_text("25.0% of")
    page.select_option("#scale", "numbers")
    assert texts(page, "#shares .y-axis span") == ["0", "5", "10", "15", "20"]


@pytest.mark.parametrize(
    "buckets", [Segments(), Features(["device"])], ids=["segments", "features"]
)
def test_a_range_of_time_is_stated_and_shows_what_it_has(server, client, report, view, buckets):
    bandit = client.create_bandit("feed", ["a", "b"], buckets)
    contexts = {"device": ["ios"] * 2} if isinstance(buckets, Features) else [None] * 2
    for successes in ([300, 100], [100, 300]):
        bandit.record(contexts, ["a", "b"], 1000, successes, occurred_at=server.clock.time)
        server.advance(86_400)
    page = view(report("feed", "--since", "2027-01-16"))
    assert "2027-01-16 00:00" in page.inner_text("#summary")
    assert page.inner_text(".facts dd >> nth=0") == "2,000"
    assert "30.0%" in page.inner_text("#arm-table tr:has(bdi:text-is('b'))")
    if isinstance(buckets, Features):
        assert "1 feature" in page.inner_text(".about")
        assert "Adjusted" not in page.inner_text("#arms")
    else:
        assert page.inner_text("h1").startswith("“b” wins")


def test_a_replica_reports_what_was_learned_through_another(valkey_url, replica, rendered, view):
    first, second = replica(valkey_url), replica(valkey_url)
    bandit = first.client.create_bandit("shared", ["a", "b"], Hashed(["device"], 1000))
    bandit.record({"device": ["ios", "ios", "web", "web"]}, [*"abab"], 1000, [300, 90, 90, 300])
    ids = bandit.select_batch({"device": ["ios"] * 10}).ids
    other = second.client.bandit("shared")
    other.update_batch(ids, [1] * 10)
    eventually(lambda: all(bucket.contexts for bucket in other.analysis().buckets))
    page = view(rendered(other.analysis(extended=True)))
    assert page.inner_text(".facts dd >> nth=0") == "4,010"
    assert page.locator("#shares .target").count()
    page.fill("#search", "web")
    assert page.inner_text("#verdict").startswith("“b” wins")


def test_names_stay_text(client, report, view):
    bandit = client.create_bandit("odd", ODD_NAMES)
    for segment in ODD_NAMES:
        bandit.record([segment] * 6, ODD_NAMES, [1000] * 6, [500, 9, 9, 9, 9, 9])
    page = view(report("odd"))
    assert page.inner_text("h1") == f"“{ODD_NAMES[0]}” wins in all 6 segments"
    for place in (BUCKET_NAMES, CELL_NAMES, "#heat-map tbody th", "#heat-map thead th"):
        assert sorted(texts(page, place)) == sorted(ODD_NAMES)
    page.get_by_role("link", name=ODD_NAMES[-1]).last.click()
    expect(page.locator("#detail-title")).to_have_text(f"Segment {ODD_NAMES[-1]}")
    page.fill("#search", f"{ODD_NAMES[0]}!")
    assert page.locator(MARKUP).count() == 0


def test_features_have_a_report_in_which_their_names_stay_text(client, report, view):
    name = ODD_NAMES[0]
    bandit = client.create_bandit("odd", ["a", "b"], Features([name], numbers=["age"]))
    contexts = {name: [each for each in ODD_NAMES for _ in "ab"], "age": [30] * 12}
    bandit.record(contexts, ["a", "b"] * 6, 2000, [600, 200] * 5 + [200, 600])
    page = view(report("odd"))
    assert f"“{name}” changes which arm is best" == page.inner_text("h1")
    assert texts(page, "#feature-table tbody th") == [name, "age"]
    page.select_option("#feature", label=name)
    listed = texts(page, BUCKET_NAMES)
    assert sorted(listed) == sorted(f"{name}={value}" for value in ODD_NAMES)
    page.select_option("#filter", "differs")
    assert page.inner_text("#detail-title") == f"For {name}={ODD_NAMES[-1]}"
    assert page.inner_text("#verdict").startswith("“b” wins")
    assert "Trials" not in page.inner_text("#cell-table")
    assert page.locator(MARKUP).count() == 0
    page.set_viewport_size(PHONE)
    assert overflowing(page, "html, #heat-map") == []


def test_a_name_cannot_reverse_the_sentence_around_it(client, report, view):
    arms = ["a\u202eb", "c"]
    client.create_bandit("odd", arms).record([None] * 2, arms, [1000] * 2, [500, 9])
    page = view(report("odd"))
    for place in ("h1", "#verdict"):
        assert page.inner_text(place).startswith("“a\\u202eb” wins")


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


def test_the_upworthy_report_has_its_totals_and_winners(client, run, report, public_data):
    bandit = client.create_bandit("upworthy")
    columns = "--arm arm --segment test_id --trials impressions --successes clicks --add-arms"
    run("import", "upworthy", public_data / "upworthy.csv", *columns.split())
    text, summary = report("upworthy").read_text("utf-8"), bandit.analysis(busiest=1).summary
    assert "64,202,796 trials" in text
    assert "844,221 rewards" in text
    assert summary.settled > 30
    assert not summary.overall_settled  # An arm's number means nothing outside its own test.


def test_the_open_bandit_report_says_that_there_is_too_little(client, run, report, public_data):
    features = [f"user_feature_{n}" for n in range(4)]
    client.create_bandit("fashion", buckets=Hashed(features, 1024))
    columns = "--arm item_id --reward click --add-arms"
    run("import", "fashion", public_data / "open_bandit_men.csv", *columns.split())
    text = report("fashion").read_text("utf-8")
    for phrase in ("no clear winner", "10,000 trials", "46 rewards", "Most buckets are starved"):
        assert phrase in text
