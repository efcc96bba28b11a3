import re

import pytest

from betabucket import Features
from tests.cli.browsers import ODD_NAMES, PATIENCE, PHONE, expect, overflowing, texts

HURRIED = """{
    const wait = setTimeout;
    window.setTimeout = (action, time) => wait(action, Math.min(time, 200));
}"""
TRIALS = ".facts dd >> nth=0"


@pytest.fixture
def view(browser, server, start):
    """Opens a view. The test fails if the page has an error or asks anything of another site."""
    url, page, troubles = start(server), browser.new_page(), []
    page.set_default_timeout(PATIENCE)
    page.add_init_script(HURRIED)
    page.on("pageerror", troubles.append)
    page.on("console", lambda message: message.type == "error" and troubles.append(message.text))
    page.on("request", lambda ask: ask.url.startswith((url, "data:")) or troubles.append(ask.url))

    def show(address=""):
        page.goto(url + address)
        return page

    yield show
    page.close()
    assert troubles == []


def test_the_list_leads_to_each_bandit_whose_names_stay_text(client, view):
    page = view()
    expect(page.locator("h1")).to_have_text("There are no bandits yet")
    name = ODD_NAMES[0]
    bandit = client.create_bandit("odd", ["a", "b"], Features([name]))
    contexts = {name: [each for each in ODD_NAMES for _ in "ab"]}
    bandit.record(contexts, ["a", "b"] * 6, 2000, [600, 200] * 5 + [200, 600])
    finding = f"“{name}” changes which arm is best"
    expect(page.locator("#bandit-table td >> nth=0")).to_contain_text(finding)
    expect(page.locator("#bandit-table td >> nth=1")).to_have_text("24,000")
    assert page.locator("#bandit-by-value").count() == 0
    shop = client.create_bandit("shop", ["a"], goal="value")
    shop.record([None], ["a"], 1000, 50, values=2500)
    of_shop = page.locator("#bandit-table tbody tr >> nth=1").locator("td")
    expect(of_shop).to_contain_text(["1,000", "5.00%", "2.50"])
    page.set_viewport_size(PHONE)
    assert overflowing(page, "html, .scroll") == []

    page.press("#open-odd", "Enter")
    expect(page.locator("h1")).to_have_text(finding)
    page.press("#bucket-table a[id*='&amp;']", "Enter")
    page.reload()
    expect(page.locator("#detail-title")).to_have_text(f"For {name}={ODD_NAMES[-1]}")
    assert page.locator("main b").count() == 0
    assert overflowing(page, "html") == []

    view("?bandit=<b>no</b>")
    expect(page.locator("#trouble strong")).to_have_text("There is no bandit “<b>no</b>”.")


def test_new_figures_leave_the_reader_as_they_were(server, client, view):
    bandit = client.create_bandit("feed", ["a", "b"])

    def record(segment, arm, trials, total):
        bandit.record([segment], [arm], trials, trials // 10, occurred_at=server.clock.time)
        expect(page.locator(TRIALS)).to_have_text(total)

    for arm, trials in {"a": 600, "b": 400}.items():
        segments = ["ab", "abc", "x"]
        bandit.record(segments, [arm] * 3, trials, 50, occurred_at=server.clock.time - 7200)
    page = view("?bandit=feed#bucket.sort=-trials")
    page.set_viewport_size(PHONE)
    page.click("#search")
    page.locator("#search").press_sequentially("ab")
    page.keyboard.press("ArrowLeft")
    page.evaluate("document.getElementById('bucket-scroll').scrollLeft = 90")
    menu, place = page.query_selector("#filter"), page.locator("#search").bounding_box()["y"]

    record("abc", "b", 5000, "8,000")
    assert texts(page, "#bucket-table tbody a") == ["abc", "ab"]
    assert texts(page, "#time .legend li") == ["a", "b"]  # though "b" is now the busier
    assert page.locator("#search").bounding_box()["y"] == pytest.approx(place, abs=2)
    assert page.evaluate("document.getElementById('bucket-scroll').scrollLeft") == 90
    assert menu.evaluate("menu => menu.isConnected")  # If it were open, it would have stayed so.
    page.keyboard.type("-")
    expect(page.locator("#search")).to_have_value("a-b")
    page.keyboard.press("Backspace")

    page.focus("#row-ab")
    record("ab", "a", 9000, "17,000")
    assert texts(page, "#bucket-table tbody a") == ["ab", "abc"]
    expect(page.locator("#row-ab")).to_be_focused()

    page.get_by_role("link", name="1 hour").click()
    expect(page.locator(TRIALS)).to_have_text("14,000")
    expect(page.locator("#search")).to_have_value("ab")


def test_it_tells_of_an_outage_and_a_deletion_and_recovers(server, client, view):
    client.create_bandit("feed", ["a"]).record([None], ["a"], 100, 10)
    page = view("?bandit=feed")
    trouble, trials = page.locator("#trouble"), page.locator(TRIALS)
    expect(trials).to_have_text("100")
    expect(page.locator("#servers")).to_have_text(f"serving{server.address}")

    server.stop()
    expect(trouble).to_have_text(re.compile("The server is not answering.* were updated"))
    expect(trials).to_have_text("100")
    server.start()
    client.bandit("feed").record([None], ["a"], 100, 10)
    expect(trials).to_have_text("200")
    expect(trouble).to_be_empty()

    client.delete_bandit("feed")
    expect(trouble).to_contain_text("“feed” has been deleted.")
    page.evaluate("() => { const now = Date.now; Date.now = () => now() + 3 * 3600e3; }")
    expect(trouble).to_contain_text("These figures were updated 3 h ago.")
    client.create_bandit("feed", ["a"])
    expect(page.locator("h1")).to_have_text("There are no outcomes yet")
    expect(trouble).to_be_empty()


def test_a_hidden_or_paused_page_asks_for_nothing(view):
    page = view()
    expect(page.locator("h1")).to_be_visible()
    asks_in_two_turns = """async () => {
        const [original, asked] = [fetch, []];
        window.fetch = (...parts) => (asked.push(parts), original(...parts));
        for (const turn of [1, 2]) await new Promise((go) => setTimeout(go, 1000));
        return asked.length;
    }"""
    page.press("#pause", "Enter")
    assert page.evaluate(asks_in_two_turns) == 0
    with page.expect_request(re.compile("news")):
        page.keyboard.press("Enter")
    page.evaluate("() => { Object.defineProperty(document, 'hidden', { value: true }); }")
    assert page.evaluate(asks_in_two_turns) == 0
