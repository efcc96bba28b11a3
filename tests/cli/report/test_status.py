import json
from dataclasses import replace

import pytest
from typer.testing import CliRunner

from betabucket import BucketStatus, Features, Hashed, InvalidRequestError
from betabucket_cli.commands import status as status_command
from betabucket_cli.console import CommandError, out
from betabucket_cli.main import app
from betabucket_cli.report import terminal
from tests.servers import START


@pytest.fixture
def status(server):
    def run(*words):
        words = ["status", *words, "--address", server.address]
        return CliRunner().invoke(app, words, catch_exceptions=False).stdout

    return run


@pytest.fixture
def feed(client):
    bandit = client.create_bandit("feed", ["news", "sport", "gone"])
    bandit.retire_arms(["gone"])
    bandit.record(
        ["new", "new", "old", "old"], ["news", "sport"] * 2, [1000] * 4, [300, 100, 90, 200]
    )
    return bandit


def line_of(text, start):
    return next(line.split() for line in text.splitlines() if line.startswith(start))


def test_every_bandit_gets_a_line(status, feed):
    assert line_of(status(), "feed") == ["feed", "3", "4,000", "17%", "2", "of", "2", "–"]
    assert [each["bandit"] for each in json.loads(status("--json"))] == ["feed"]


def test_a_server_with_no_bandits_says_so(status):
    assert "no bandits yet" in status()


def test_a_bandit_shows_the_answer_then_its_segments(status, feed):
    text = status("feed")
    assert text.index("a clear winner in both segments") < text.index("Segment ")
    assert line_of(text, "old") == ["old", "2,000", "14%", "settled", "sport", "*", ">99.9%"]


def test_a_segment_shows_its_arms(status, feed):
    text = status("feed", "--segment", "new")
    assert "“news” wins" in text
    assert line_of(text, "news")[:7] == ["news", "1,000", "0", "30.0%", "27.2%", "to", "32.9%"]


def test_json_has_the_clients_figures_and_no_nan(status, feed):
    data = json.loads(status("feed", "--segment", "new", "--json"), parse_constant=pytest.fail)
    assert data["cells"][0] == feed.analysis("new").cells[0]._asdict()
    assert data["cells"][2]["probability_best"] is None
    assert data["settings"] == vars(feed.info().settings)


def test_a_hash_bucket_is_named_by_number(status, client):
    client.create_bandit("hashed", ["a"], buckets=Hashed(["f"], 1000)).select({"f": "foo"})
    assert "Seen here: f=foo" in status("hashed", "--segment", "784")
    with pytest.raises(CommandError, match="a bucket's number"):
        status("hashed", "--segment", "foo")


def test_hash_buckets_are_listed_with_what_was_seen_in_them(status, client):
    hashed = client.create_bandit("hashed", ["a"], buckets=Hashed(["f"], 1000))
    hashed.record({"f": ["foo", "bar"]}, ["a", "a"], 30, 1)
    assert line_of(status("hashed"), "784")[:3] == ["784", "f=foo", "30"]


def test_names_stay_text(status, client):
    name = "[red]\x1b[2J新\u202e"
    bandit = client.create_bandit("odd", [name, "b"])
    bandit.record([name, name, "other"], [name, "b", "b"], [1000, 1000, 1], [500, 100, 0])
    for text in (status("odd"), status("odd", "--segment", name)):
        assert not {"\x1b", "\u202e"} & set(text)
        assert text.count("[red]\\x1b[2J新") >= 3


def test_every_arm_can_be_listed_and_no_name_is_cut(status, client):
    arms = [f"{'long-' * 20}{n}<end>" for n in range(31)]
    client.create_bandit("long", arms).record([None] * 31, arms, 100, 10)
    assert "The likeliest 30 of 31 arms. Add --arms 31 for all." in status("long")
    table = status("long", "--arms", "31").partition("Exp. loss\n")[2]
    first_column = "".join(line.split()[0] for line in table.splitlines())
    assert all(arm in first_column for arm in arms)


def test_a_tie_names_the_arms_that_share_the_lead(feed):
    analysis = feed.analysis("new")
    tied = replace(analysis.buckets[0], status=BucketStatus.TIED, tied_arms=["news", "sport"])
    analysis = replace(analysis, buckets=[tied])
    with out.capture() as printed:
        out.print(terminal.bandit_view(analysis, 9), terminal.bucket_view(analysis, 9))
    assert line_of(printed.get(), "new ")[3:7] == ["tied", "news", "=", "sport"]
    assert "Tied: “news” and “sport” share the lead." in printed.get()


def test_watching_follows_the_bandit_until_ctrl_c(status, feed, monkeypatch):
    def rest(_):
        if feed.analysis().summary.trials == 4002:
            raise KeyboardInterrupt
        feed.record(["new"], ["news"], [1], [0])

    monkeypatch.setattr(status_command, "sleep", rest)
    lines = status("feed", "--watch", "--json").splitlines()
    assert [json.loads(line)["summary"]["trials"] for line in lines] == [4000, 4001, 4002]


def test_an_arm_with_no_rival_is_not_said_to_lead(status, feed):
    feed.retire_arms(["sport"])
    assert "“news” has no rival here" in status("feed", "--segment", "new")
    feed.retire_arms(["news"])
    assert "no arms to compare" in status("feed", "--segment", "new")


def test_data_that_has_decayed_is_said_to_be_old(server, status, feed):
    feed.configure(half_life=60)
    server.advance(3600)
    assert "too little recent data" in status("feed", "--segment", "new")


@pytest.fixture
def rich(client):
    bandit = client.create_bandit("rich", ["a", "b"], Features(["[b]x=y"], numbers=["age"]))
    contexts = {"[b]x=y": ["ios", "ios", "\x1b[2J", "\x1b[2J"], "age": [30] * 4}
    bandit.record(contexts, ["a", "b"] * 2, [6000, 6000, 2000, 2000], [1800, 600, 200, 600])
    return bandit


def test_features_show_what_matters_then_their_values(status, rich):
    text = status("rich")
    assert "“[b]x=y” changes which arm is best" in text
    assert line_of(text, "[b]x=y ")[2:] == ["yes", "2"]
    assert line_of(text, "[b]x=y=\\x1b[2J")[3:] == ["settled", "b", "*", ">99.9%"]
    assert "\x1b" not in text
    assert "nan" not in text


def test_a_partial_context_shows_its_arms(status, rich):
    text = status("rich", "--context", "[b]x=y=ios", "--context", "age=30")
    assert "rich, for [b]x=y=ios, age=30" in text
    assert "Settled: “a” wins." in text
    assert "Trials" not in text


def test_counts_that_are_not_kept_are_null(status, rich):
    data = json.loads(status("rich", "--context", "age=", "--json"))
    assert data["features"][0]["matters"]
    assert (data["buckets"][0]["bucket"], data["buckets"][0]["trials"]) == ("age missing", None)
    assert data["cells"][0]["trials"] is None


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("rich --context age=old", "'age' is a number, not 'old'"),
        ("rich --context age", "NAME=VALUE"),
        ("rich --context age=1 --context age=2", "twice"),
        ("rich --segment ios", "give --context"),
        ("feed --context age=1", "give --segment"),
        ("--context age=1", "needs the name of a bandit"),
    ],
)
def test_a_context_that_does_not_fit_is_refused(status, rich, feed, words, message):
    with pytest.raises(CommandError, match=message):
        status(*words.split())


def test_a_hashed_context_needs_every_feature(status, client):
    hashed = client.create_bandit("hashed", ["a"], Hashed(["country", "device"], 1000))
    with pytest.raises(InvalidRequestError, match="give 'country' too"):
        status("hashed", "--context", "device=ios")
    text = status("hashed", "--context", "device=ios", "--context", "country=")
    assert f"bucket {hashed.bucket_of({'device': 'ios'})}" in text


def test_status_and_report_take_a_range_of_time(run, client, tmp_path):
    bandit = client.create_bandit("dated", ["a"])
    new_year = 1_735_689_600  # of 2025
    bandit.record([None] * 2, ["a"] * 2, [3, 5], 1, occurred_at=[new_year, START - 86_400])
    january = "--since", "2025-01-01", "--until", "2025-02-01T01:00+01:00"
    data = json.loads(run("status", "dated", *january, "--json").out)
    assert (data["summary"]["trials"], data["time_range"]["until"]) == (3, new_year + 31 * 86_400)
    assert json.loads(run("status", "--since", "7d", "--json").out)[0]["summary"]["trials"] == 5
    run("report", "dated", "--output", "dated.html", *january)
    assert "2025-01-01 00:00 to 2025-02-01 00:00 UTC" in (tmp_path / "dated.html").read_text()
    assert "is not a date" in run("status", "dated", "--since", "1/2/25", status=1).err


def test_a_narrow_interval_gets_the_decimals_that_show_it(status, client):
    client.create_bandit("feed", ["a", "b"]).record(["s"] * 2, ["a", "b"], 200_000, 50_000)
    assert line_of(status("feed"), "a ")[3:7] == ["25.00%", "24.81%", "to", "25.19%"]
