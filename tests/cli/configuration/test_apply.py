import json
import re
from dataclasses import fields
from pathlib import Path

import pytest

from betabucket import Features, Hashed, Prior, Segments, Settings, UpdateStatus
from betabucket_cli.configuration.declarations import SETTING_READERS, read_declarations
from betabucket_cli.configuration.durations import format_duration, parse_duration
from betabucket_cli.configuration.plan import make_plan
from betabucket_cli.console import CommandError

ROOT = Path(__file__).parents[3]


@pytest.fixture
def apply(run, save):
    return lambda text, *options, **status: run("apply", save(text, "b.toml"), *options, **status)


def test_the_example_applies_once(run, client):
    example = ROOT / "examples" / "bandits.toml"
    assert "4 bandits would change" in run("apply", example, "--dry-run").out
    assert client.list_bandits() == []
    run("apply", example)
    assert "No changes" in run("apply", example).out
    headline, banner, pool = (client.bandit(n).info() for n in ("headline", "banner", "new-items"))
    assert headline.buckets == Segments(["new", "returning", "unknown"], other="unknown")
    assert (headline.prior, headline.settings) == (Prior(2, 98), Settings(attribution_window=1800))
    assert (banner.buckets, banner.prior) == (Hashed(["country", "device"], 256), Prior.learned())
    assert (pool.prior, pool.version) == (Prior.from_range(0.03, 0.005, 0.09), 1)


def test_the_manual_applies(apply, client):
    page = (ROOT / "docs" / "configuration.md").read_text("utf-8")
    apply("".join(re.findall(r"```toml\n(.*?)```", page, re.DOTALL)))
    assert client.list_bandits() == ["banners", "headline", "stories"]
    settings = (ROOT / "docs" / "api.md").read_text("utf-8")
    assert all(f"| `{key}` |" in settings for key in SETTING_READERS)


def test_position_weights_apply_once_and_show_in_status_and_the_report(
    apply, run, client, tmp_path
):
    text = '[bandits.feed]\narms = ["a", "b"]\nposition_weights = [1, 0.25]'
    assert "[1, 0.25]" in apply(text).out
    assert "No changes" in apply(text).out
    assert "line 3" in apply(text.replace("0.25", '"half"'), status=1).err
    feed = client.bandit("feed")
    feed.update_batch(feed.select_top(None, 2).ids, 0)
    run("report", "feed", "--output", tmp_path / "report.html")
    for shown in (run("status", "feed").out, (tmp_path / "report.html").read_text("utf-8")):
        assert "A failure at place 2 weighs 25" in shown


def test_every_setting_can_be_declared():
    assert set(SETTING_READERS) == {field.name for field in fields(Settings)}


def test_a_change_is_shown_and_drops_nothing(apply, client, counts):
    client.create_bandit("other")
    feed = client.create_bandit("feed", ["a", "b"], half_life=3600, max_arm_share=0.5)
    feed.record(["x"], ["b"], 5, 2)
    feed.pause_arms(["a"])
    text = '[bandits.feed]\narms = ["a", "c"]\nhalf_life = "24h"\nprior = { alpha = 1, beta = 9 }'
    planned = json.loads(apply(text, "--dry-run", "--json").out)["bandits"]["feed"]
    assert planned["settings"]["half_life"] == {"from": 3600, "to": 86_400}
    assert feed.info().version == 1
    assert apply(text).out.splitlines()[:-1] == [
        "~ feed: differs",
        "    prior: Beta(1, 1) -> Beta(1, 9)",
        "    half_life: 1h -> 1d",
        "    max_arm_share: 0.5 -> 1",
        "    new arms: 'c'",
        "    arms that are not in the file, and are kept: 'b'",
    ]
    assert feed.info().settings == Settings(half_life=86_400)
    assert {a.name: a.state for a in feed.arms()} == {"a": "paused", "b": "active", "c": "active"}
    assert (counts(), client.list_bandits()) == ({("x", "b"): (5, 2)}, ["feed", "other"])
    assert "No changes" in apply(text).out


MISTAKES = [
    (
        'halflife = "1h"',
        "line 4: bandits.NAME.halflife: there is no such key; did you mean 'half_l",
    ),
    ('half_life = "1M"', "line 4: bandits.NAME.half_life: '1M' is not a duration"),
    ("half_life = 24h", "(at line 4, column 15) in 'half_life = 24h'"),
    ("half_life = true", "True is not a duration"),
    ("max_arm_share = 20", "line 4: bandits.NAME.max_arm_share: 20.0 is out of range"),
    (f"max_arm_share = {10**400}", "inf is out of range"),
    ("graduate_after = -1", "line 4: bandits.NAME.graduate_after: -1 is not a whole number"),
    ('silence = "ignored"', "line 4: bandits.NAME.silence: 'ignored' is not"),
    ('arms = "a, b"', "line 4: bandits.NAME.arms: 'a, b' is not a list"),
    ('arms = [""]', "line 4: bandits.NAME.arms: '' is not a name"),
    ("prior = { mean = 0.1, strenght = 9 }", "did you mean 'strength'?"),
    ("prior = { mean = 5, strength = 9 }", "line 4: bandits.NAME.prior.mean: 5.0 is not a rate"),
    ("prior = { alpha = 0, beta = 9 }", "line 4: bandits.NAME.prior: Beta(0.0, 9.0) is out of"),
    ("prior = { alpha = 1 }", "is not a prior; write"),
    ('segments = ["a"]', "this belongs in buckets"),
    ('buckets = { features = ["a"] }', "line 4: bandits.NAME.buckets.count: this is missing"),
    ('buckets = { features = ["a"], count = 0 }', "line 4: bandits.NAME.buckets"),
    ('buckets = { features = ["a"] }', "write { names = […], numbers = […] } to learn"),
    ('buckets = { features = ["a"], numbers = ["b"] }', "numbers: this does not go with features"),
    ('buckets = { names = ["a"], count = 8 }', "names: this does not go with count"),
    ('buckets = { number = ["a"] }', "did you mean 'numbers'?"),
    ('numbers = ["a"]', "this belongs in buckets"),
    ('arms.a = { topic = "x" }', "arms have features only with"),
    ('arms = [{ name = "a" }]', "write a table by name"),
]


@pytest.mark.parametrize("name", ["feed", "fresh"])
def test_a_mistake_anywhere_is_named_and_nothing_changes(apply, client, feed, name):
    for line, message in MISTAKES:
        error = apply(f"[bandits.first]\nhalf_life = 5\n[bandits.{name}]\n{line}\n", status=1).err
        assert message.replace("NAME", name) in error
    assert (client.list_bandits(), feed.info().version) == (["feed"], 1)


def test_buckets_cannot_change(apply, feed):
    error = apply('[bandits.feed]\nbuckets.segments = ["a"]', status=1).err
    assert "line 2: bandits.feed.buckets: the bandit has open segments, not segments 'a'" in error


def test_features_and_those_of_arms_change_on_a_live_bandit(apply, client):
    start = '[bandits.feed]\nbuckets = { names = ["os", "hour", "city"] }\n'
    apply(start + 'arms = { a = { topic = "x", video = true }, b = { topic = "y" }, c = {} }')
    feed = client.bandit("feed")
    assert [arm.features for arm in feed.arms() if arm.name == "a"] == [
        {"topic": "x", "video": "true"}
    ]
    open_decision = feed.select({"os": "ios", "hour": 3})
    buckets = '[bandits.feed]\nbuckets = { names = ["os"], numbers = ["hour", "age"] }\n'
    text = buckets + 'arms = { a = { topic = "z" }, b = { topic = "y" }, c = {}, d = { page = 2 } }'
    planned = json.loads(apply(text, "--dry-run", "--json").out)["bandits"]["feed"]
    assert planned["arm_features"]["d"] == {"from": {}, "to": {"page": "2"}}
    assert (feed.info().version, len(feed.arms())) == (1, 3)
    assert apply(text).out.splitlines()[1:-1] == [
        "    new features: 'age' (a number), 'hour' (a number)",
        "    dropped features, whose effects are forgotten: 'city', 'hour'",
        "    new arms: 'd'",
        "    arm 'a': topic = 'x', video = 'true' -> topic = 'z'",
        "    arm 'd': page = '2'",
    ]
    assert feed.info().buckets == Features(["os"], numbers=["age", "hour"])
    assert feed.update(open_decision.id, 1) == UpdateStatus.APPLIED
    for same in (text, buckets + 'arms = ["a", "b"]\nprior = "learned"'):
        assert "No changes" in apply(same).out
    apply(buckets + "arms.b = {}")
    features = {arm.name: arm.features for arm in feed.arms()}
    assert features == {"a": {"topic": "z"}, "b": {}, "c": {}, "d": {"page": "2"}}


@pytest.mark.parametrize("name", ["feed", "fresh"])
def test_a_mistake_in_features_is_named_and_nothing_changes(apply, client, name):
    feed = client.create_bandit("feed", buckets=Features(["a"]))
    for lines, message in [
        ('buckets.numbers = ["b"]', "'b' is named twice"),
        ("prior = { alpha = 1, beta = 9 }", "line 4: bandits.NAME.prior: with Features"),
        ("arms.x = { price = 1.5 }", "line 4: bandits.NAME.arms.x.price: 1.5 is not text"),
        ('arms.x = "sport"', "'sport' is not a table"),
        (f'arms.x.topic = "{"x" * 300}"', "1 to 256 bytes"),
        ("\n".join(f"arms.x.f{n} = 1" for n in range(17)), "up to 16 features"),
        ('arms."" = { topic = "x" }', "'' is not a name"),
    ]:
        text = f'[bandits.first]\n[bandits.{name}]\nbuckets.names = ["b"]\n{lines}'
        assert message.replace("NAME", name) in apply(text, status=1).err
    assert "Buckets cannot change" in apply("[bandits.feed]", status=1).err
    assert (client.list_bandits(), feed.info().version, feed.arms()) == (["feed"], 1, [])


def test_a_change_made_meanwhile_is_not_overwritten(client, feed, save, tmp_path):
    (declaration,) = read_declarations(tmp_path / save("\ufeff[bandits.feed]\r\nhalf_life = 60"))
    plan = make_plan(client, declaration)
    feed.configure(half_life=5)
    with pytest.raises(CommandError, match="half_life"):
        plan.carry_out(client)
    assert feed.info().settings.half_life == 5


def test_durations():
    read = {"30m": 1800, "24h": 86_400, "1h30m": 5400, "1.1h": 3960, "2 Weeks": 1_209_600}
    for text, seconds in (read | {"250ms": 0.25}).items():
        assert parse_duration(text) == parse_duration(format_duration(seconds)) == seconds
    for text in ("", "30", "-5m", "1,5h", "1M", "1y", "h", "1h 30"):
        assert parse_duration(text) is None
