import json

import numpy as np
import pytest

from benchmarks.evaluation_logs import simulated_log
from betabucket import Features, Hashed, Prior
from betabucket_cli.evaluate import CommandError, evaluate
from betabucket_server.service import reading


def even_log(rows=400):
    """Arms 1 and 2 by turns. The first earns in a fifth of its rows, and the second in half."""
    turns = np.arange(rows) // 2
    is_first = np.arange(rows) % 2 == 0
    return {
        "arm": np.where(is_first, 1, 2),
        "reward": np.where(is_first, turns % 5 == 0, turns % 2 == 0).astype(int),
        "probability": np.full(rows, 0.5),
    }


def as_csv(columns, delimiter=","):
    rows = [columns, *zip(*columns.values(), strict=True)]
    return "".join(delimiter.join(map(str, row)) + "\n" for row in rows)


@pytest.mark.parametrize(
    ("options", "doubly_robust"),
    [
        ({"context": "context"}, 0.155832372000),
        ({"predicted": "predicted", "policy_predicted": "policy_predicted"}, 0.156367977771),
    ],
)
def test_the_estimates_are_those_of_the_open_bandit_pipeline(options, doubly_robust):
    """The right values are obp 0.5.7's, as benchmarks/evaluation.py prints them."""
    found = evaluate(simulated_log(5000)[0], "chance:chance", **options)
    estimates = {name: each.estimate for name, each in found.estimators.items()}
    right = {"inverse_propensity": 0.150547566935, "self_normalised": 0.155058304051}
    assert estimates == pytest.approx(right | {"doubly_robust": doubly_robust}, abs=1e-10)


@pytest.mark.parametrize(
    ("policy", "earned", "effective_rows"),
    [("uniform", 0.35, 400), ("arm:1", 0.2, 200), ("column:new", 0.5, 200)],
)
def test_each_policy_earns_what_its_rows_did(run, save, policy, earned, effective_rows):
    file = save(as_csv(even_log() | {"new": [2] * 400}))
    found = json.loads(run("evaluate", file, "--policy", policy, "--json").out)
    assert (found["estimate"], found["effective_rows"]) == pytest.approx((earned, effective_rows))
    assert earned - 0.1 < found["low"] < earned < found["high"] < earned + 0.1
    assert found["logged"]["estimate"] == pytest.approx(0.35)


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_a_frame_gives_what_a_spreadsheets_file_does(tmp_path, library):
    text = as_csv(even_log(), ";").replace("0.5", "0,5").replace("reward", "Reward")
    (file := tmp_path / "log.csv").write_text(f"\ufeffLast week\r\n\r\n{text};;\n", "utf-8")
    frame = pytest.importorskip(library).DataFrame(even_log())
    assert evaluate(frame, "arm:2") == evaluate(file, "arm:2")


def test_the_text_gives_the_verdict(run, save):
    text = run("evaluate", save(as_csv(even_log())), "--policy", "arm:2").out
    assert text.startswith("arm:2 would earn 0.5 a decision: more than the logging policy.")


def test_an_arm_that_the_logger_gave_up_gets_no_figure(run, save):
    """Its 200 early rows look like plenty, and say nothing of the rest of the time."""
    later = {"arm": [2] * 2000, "reward": [1, 0] * 1000, "probability": [0.9999] * 2000}
    file = save(as_csv({name: [*early, *later[name]] for name, early in even_log().items()}))
    found = json.loads(run("evaluate", file, "--policy", "arm:1", "--json").out)
    assert (found["estimate"], found["low"], found["high"], found["gain"]) == (None, 0, 1, None)
    text = run("evaluate", file, "--policy", "arm:1").out
    assert "cannot say what arm:1 would earn: about 83% of the policy's choices" in text
    assert "0.2" not in text


@pytest.mark.parametrize(
    ("log", "policy", "reason"),
    [
        (even_log(60), "arm:1", "they are worth 30"),
        (even_log(), "arm:3", "never showed '3'"),
        (even_log() | {"probability": [0.1] * 400}, "uniform", "the weights average 5"),
        (even_log() | {"probability": [1e-300, 0.5] * 200}, "uniform", "the weights average"),
    ],
)
def test_a_log_that_cannot_answer_says_why(log, policy, reason):
    found = evaluate(log, policy)
    assert found.estimate is None
    assert reason in found.cannot_answer


def test_no_reward_at_all_is_not_certainty():
    found = evaluate(even_log() | {"reward": [0] * 400}, "arm:1")
    assert (found.estimate, found.low) == (0, 0)
    assert found.high == pytest.approx(1.96**2 / 200, rel=0.01)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("c,a,1,0", "line 4, column 'probability': '0' is not a probability"),
        ("c,a,1,1.5", "line 4, column 'probability': '1.5' is not a probability"),
        ("c,a,1,", "line 4, column 'probability': the probability is missing"),
        ("c,a,inf,1", "line 4, column 'reward': 'inf' is not a number"),
        ("c,,1,1", "line 4, column 'arm': the arm is missing"),
        ("c,14.0,1,1", "give --names-as typed"),
        ("a,a,1,1", "line 4, column 'id': line 2 has the same id"),
    ],
)
def test_a_bad_row_of_a_file_is_named(tmp_path, row, message):
    (file := tmp_path / "log.csv").write_text(f"id,arm,reward,probability\na,a,1,1\nb,b,0,1\n{row}")
    with pytest.raises(CommandError, match=message):
        evaluate(file, "uniform")


@pytest.mark.parametrize(
    ("change", "policy", "options", "message"),
    [
        ({"probability": [0.5, None]}, "uniform", {}, "row 1, column 'probability': nan is not"),
        ({"id": [7, 7]}, "uniform", {}, "row 1, column 'id': row 0 has the same id"),
        ({}, "uniform", {"reward": "rewards"}, "no column 'rewards'; did you mean 'reward'"),
        ({}, "column:new", {}, "no column 'new'"),
        ({}, "best", {}, "'best' is not uniform, arm:NAME"),
        ({}, "uniform", {"since": "7d"}, "leave --since out"),
    ],
)
def test_a_bad_frame_or_option_is_named(change, policy, options, message):
    with pytest.raises(CommandError, match=message):
        evaluate(even_log(2) | change, policy, **options)


def test_a_bandit_is_followed_in_each_segment_and_left_as_it_was(run, save, client):
    feed = client.create_bandit(
        "feed", ["1", "2", "3"], prior=Prior(1, 1000), attribution_window=60
    )
    feed.record(["a", "b", "b"], ["1", "2", "3"], [1000] * 3, [500, 500, 900])
    feed.pause_arms(["3"])
    before = feed.arms()
    file = save(as_csv(even_log() | {"segment": ["a"] * 100 + ["b"] * 300}))
    found = json.loads(run("evaluate", file, "--policy", "bandit:feed", "--json").out)
    assert found["estimate"] == pytest.approx(0.25 * 0.2 + 0.75 * 0.5)
    assert feed.arms() == before


def test_arms_whose_draws_round_to_0_or_1_have_equal_chances(client):
    feed = client.create_bandit("feed", ["1", "2"], prior=Prior(0.01, 0.01))
    log = even_log(600)
    log["reward"] = (log["arm"] == 1).astype(int)
    assert evaluate(log, feed).estimate == pytest.approx(0.5, abs=0.025)


def test_a_bandit_with_features_reads_their_columns(client):
    feed = client.create_bandit("feed", ["1", "2"], Features(["device"], numbers=["age"]))
    seen = [{"device": "ios", "age": 30}] * 2
    feed.record(seen, ["1", "2"], [5000, 5000], [100, 2500])
    log = even_log() | {"device": ["ios"] * 400, "age": [30.0] * 396 + [np.nan] * 4}
    assert evaluate(log, feed).estimate == pytest.approx(0.5, abs=0.02)


@pytest.mark.one_client
@pytest.mark.parametrize("buckets", [Features(["device"]), Hashed(["device"], 1000)])
@pytest.mark.parametrize("page", [5000, 5, 1])
def test_contexts_are_asked_about_together_and_each_gets_its_own_answer(
    client, monkeypatch, buckets, page
):
    monkeypatch.setattr(reading, "CELLS_PER_REPLY", page)
    feed = client.create_bandit("feed", ["1", "2"], buckets)
    devices = ["ios", "android", "web"]
    seen = [{"device": device} for device in devices for _ in range(2)]
    feed.record(seen, ["1", "2"] * 3, [5000] * 6, [2500, 100, 100, 2500, 100, 2500])
    log = even_log() | {"device": ["ios"] * 100 + ["android"] * 100 + ["web"] * 200}
    assert evaluate(log, feed).estimate == pytest.approx(0.25 * 0.2 + 0.75 * 0.5)


def test_the_open_bandit_sample(public_data):
    columns = {"arm": "item_id", "reward": "click", "probability": "propensity_score"}
    found = evaluate(public_data / "open_bandit_men.csv", "uniform", **columns)
    assert (found.estimate, found.effective_rows) == pytest.approx((0.0046, 10_000))
