import json
import shutil

import grpc
import numpy as np
import pytest

from benchmarks.evaluation_truth import evaluations
from betabucket import Features, Hashed
from betabucket.v1 import bandit_service_pb2 as api
from betabucket.v1.bandit_service_pb2_grpc import BanditServiceStub
from betabucket_cli.evaluate import CommandError, evaluate, read_log
from betabucket_server.service.decision_log.log import DecisionLog
from tests.servers import LocalServer

ARMS = ["a", "b"]


@pytest.fixture
def server(tmp_path):
    """The folder's name would be a pattern, and a partition, to DuckDB."""
    with LocalServer(tmp_path / "data", decision_log=DecisionLog(tmp_path / "x=[1]*")) as running:
        yield running


@pytest.fixture
def log(server, tmp_path, monkeypatch):
    """Gives the folder, with everything written."""
    monkeypatch.setattr("betabucket_cli.evaluation.outcomes.time", server.clock)

    def written():
        server.options["decision_log"].flush()
        return tmp_path / "x=[1]*"

    return written


def serve(bandit, rows=400, context="new", **options):
    """Only `a` earns."""
    batch = bandit.select_batch([context] * rows, **options)
    bandit.update_batch(batch.ids, [arm == "a" for arm in batch.arms])
    return batch


def test_the_control_group_is_beside_the_estimate_and_not_in_it(run, client, log):
    batch = serve(client.create_bandit("feed", ARMS, exploration_ratio=0.5), 800)
    found = json.loads(run("evaluate", log(), "--policy", "uniform", "--json").out)
    explored = sum(batch.explored)
    assert (found["rows"], found["mean_weight"]) == pytest.approx((explored, 1), rel=1e-3)
    assert found["estimate"] == pytest.approx(batch.arms.count("a") / explored, rel=1e-3)
    assert found["control"]["estimate"] == 0


def test_final_totals_count_and_retracted_decisions_do_not(client, log):
    shop = client.create_bandit("shop", ["a"])
    ids = shop.select_batch(["new"] * 110).ids
    shop.update_batch(ids, [0] * 110)
    shop.update_batch(ids[90:], [1] * 20, values=[80] * 20)
    shop.update_batch(ids[90:], [1] * 20, values=[30] * 20)
    shop.retract(ids[100:])
    assert evaluate(log(), "uniform").estimate == pytest.approx(0.1)
    found = evaluate(log(), "uniform", reward="value")
    assert (found.estimate, found.left_out) == (pytest.approx(3), {"retracted": 10})
    assert read_log(log())["value"].sum() == 300


def test_silence_fails_once_its_window_closes_and_until_then_successes_wait(server, client, log):
    feed = client.create_bandit("feed", ["a"], attribution_window=60)
    feed.update_batch(feed.select_batch(["new"] * 100).ids[:25], [1] * 25)
    server.advance(600)
    feed.update_batch(feed.select_batch(["new"] * 40).ids[:30], [1] * 30)
    found = evaluate(log(), "uniform")
    assert (found.estimate, found.left_out) == (0.25, {"pending": 40})
    server.advance(600)
    later = evaluate(log(), "uniform", since="700s")
    assert (later.rows, later.logged.estimate) == (40, 0.75)
    assert "closed after the log's last entry" in later.notes[0]


def test_with_no_window_silence_fails_only_if_no_failure_is_ever_reported(client, log):
    feed = client.create_bandit("feed", ["a"])
    ids = feed.select_batch(["new"] * 100).ids
    feed.update_batch(ids[:20], [1] * 20)
    assert evaluate(log(), "uniform").estimate == 0.2
    feed.update_batch(ids[20:80], [0] * 60)
    found = evaluate(log(), "uniform")
    assert (found.estimate, found.left_out) == (0.25, {"unreported": 20})
    assert evaluate(log(), "uniform", silence="failure").estimate == 0.2


def test_lists_and_rows_that_the_arm_could_not_have_had_are_left_out(client, log):
    feed = client.create_bandit("feed", ARMS)
    feed.select_top("new", 2)
    with pytest.raises(CommandError, match="3 in lists, which have no probability"):
        evaluate(log(), "uniform")
    serve(feed)
    serve(feed, 30, candidates=["b"])
    serve(feed, 20, exclude=["a"])
    serve(feed, 10, candidates=[])
    found = evaluate(log(), "arm:a")
    assert (found.estimate, found.left_out) == (1, {"list": 3, "no_arm": 10, "no_candidate": 50})


def test_a_shadow_log_answers_only_from_arms_that_were_shown_by_chance(client, log):
    feed = client.create_bandit("feed", ARMS)
    feed.update_batch(feed.assign_batch(["new"] * 500, "b").ids, [0] * 500)
    feed.record(["new"], ["a"], [100], [90])
    assert "nothing else was tried" in evaluate(log(), feed).cannot_answer
    tried = feed.assign_batch(["new"] * 200, ARMS * 100, probabilities=0.5)
    feed.update_batch(tried.ids, [1, 0] * 100)
    found = evaluate(log(), "arm:a")
    assert (found.estimate, found.rows, found.logged.estimate) == (1, 200, pytest.approx(1 / 7))


@pytest.mark.parametrize("buckets", [Hashed(["o'k"], 8), Features(["o'k"], numbers=["age"])])
def test_a_bandit_is_asked_about_the_logs_features(client, log, buckets):
    feed = client.create_bandit("feed", ARMS, buckets)
    serve(feed, context={"o'k": "x", "age": 3} if isinstance(buckets, Features) else {"o'k": "x"})
    assert evaluate(log(), feed).estimate == pytest.approx(1, abs=0.02)
    other = client.create_bandit("other", ARMS, Hashed(["device"], 8))
    with pytest.raises(CommandError, match="no feature 'device'"):
        evaluate(log(), other)


def test_a_bandit_keeps_to_each_rows_candidates(client, log):
    feed = client.create_bandit("feed", ARMS)
    serve(feed, 100, candidates=["a"])
    serve(feed, 100, exclude=["a"])
    serve(feed, 100, candidates=ARMS, exclude=["b"])
    serve(feed, 100, candidates=["b"], exclude=["gone"])
    found = evaluate(log(), feed)
    assert (found.mean_weight, found.estimate) == pytest.approx((1, 0.5), abs=0.005)


def test_segments_that_duckdb_hashes_alike_are_told_apart(client, log):
    feed = client.create_bandit("feed", ARMS)
    segments = ["sku-009-0000000", "sku-002-0000005"]
    feed.record([*segments] * 2, ["a", "b", "b", "a"], [1000] * 4, [900, 900, 0, 0])
    for segment in segments:
        serve(feed, 100, segment)
    assert evaluate(log(), feed).mean_weight == pytest.approx(1, abs=0.01)


def test_many_files_are_merged_and_days_before_since_are_not_read(server, client, log, monkeypatch):
    feed = client.create_bandit("feed", ARMS, Hashed(["f"], 8))
    for _ in range(3):
        server.advance(86_400)
        serve(feed, 100, {"f": "x"}, candidates=ARMS)
    whole = read_log(log())
    monkeypatch.setattr("betabucket_cli.evaluation.log_files._FILES_AT_ONCE", 2)
    assert read_log(log()).to_csv() == whole.to_csv()
    min(log().glob("decisions/*/*/*.parquet")).write_text("not Parquet")
    assert len(read_log(log(), since="25h")) == 200
    server.advance(2 * 86_400)
    with pytest.raises(CommandError, match="no decision of 'feed' in that time"):
        read_log(log(), since="1h")
    with pytest.raises(CommandError, match="in that time"):
        read_log(log(), since="1800000000000")


def test_a_log_whose_decisions_were_all_erased_says_so(client, log):
    feed = client.create_bandit("feed", ARMS)
    feed.select("new")
    feed.forget_segments(["new"])
    with pytest.raises(CommandError, match="no decision to go by"):
        evaluate(log(), "uniform")


def test_a_feature_can_name_the_arm(client, log):
    serve(client.create_bandit("feed", ARMS, Hashed(["old"], 8)), context={"old": "a"})
    assert evaluate(log(), "column:old").estimate == 1
    with pytest.raises(CommandError, match="no column 'new'; in Python"):
        evaluate(log(), "column:new")


def test_a_bandit_is_not_credited_with_the_luck_that_it_learned_from(client, log):
    """Both arms earn 0.3. With ten rows a segment, the one that leads has been lucky."""
    random = np.random.default_rng(1)
    feed = client.create_bandit("feed", ARMS)
    batch = feed.select_batch(list(range(300)) * 10)
    feed.update_batch(batch.ids, random.random(3000) < 0.3)
    found = evaluate(log(), feed)
    assert evaluate(read_log(log()), feed).low > 0.32
    assert found.estimate == pytest.approx(0.3, abs=0.03)


def test_decisions_that_were_never_delivered_are_not_failures(server, client, log):
    feed = client.create_bandit("feed", ["a"], attribution_window=60)
    feed.update_batch(feed.select_batch(["new"] * 100).ids[:25], [1] * 25)
    with grpc.insecure_channel(server.address) as channel:
        stub = BanditServiceStub(channel)
        for request_id, rows in [("all of them", []), ("two of them", [1, 3])]:
            contexts = {"rows": 27, "segments": ["new"] * 27}
            request = api.SelectBatchRequest(
                bandit="feed", contexts=contexts, request_id=request_id
            )
            stub.SelectBatch(request)
            lost = api.Withdrawal(request_id=request_id, rows=rows)
            stub.Withdraw(api.WithdrawRequest(bandit="feed", withdrawals=[lost]))
    server.advance(600)
    found = evaluate(log(), "uniform")
    assert (found.estimate, found.left_out) == (25 / 125, {"undelivered": 29})


def test_dropped_outcomes_widen_the_interval_until_there_is_no_answer(client, log, monkeypatch):
    feed = client.create_bandit("feed", ["a"])
    ids = feed.select_batch(["new"] * 1200).ids
    feed.update_batch(ids[:1000], [1, 0] * 500)
    whole = evaluate(log(), "uniform")
    monkeypatch.setattr("betabucket_server.service.decision_log.log.QUEUE_BYTES", 0)
    feed.update_batch(ids[1000:1060], [1] * 60)
    found = evaluate(log(), "uniform")
    assert (found.low, found.high) == pytest.approx((whole.low - 0.03, whole.high + 0.03))
    assert found.notes == ["The server dropped 60 rows of outcomes. The intervals allow for them."]
    feed.update_batch(ids[1060:], [1] * 140)
    assert "dropped the outcomes of up to 20%" in evaluate(log(), "uniform").cannot_answer


def test_the_bandit_must_be_clear_and_no_file_may_be_there_twice(client, log):
    for name in ("feed", "shop"):
        serve(client.create_bandit(name, ARMS), 10)
    with pytest.raises(CommandError, match="holds 'feed', 'shop'; give --bandit"):
        evaluate(log(), "uniform")
    file = next(log().glob("decisions/bandit=shop/*/*.parquet"))
    shutil.copy(file, file.with_name("copy.parquet"))
    assert evaluate(log(), "uniform", bandit="feed").rows == 10
    with pytest.raises(CommandError, match=r"the id '.+' is on two rows"):
        evaluate(log(), "uniform", bandit="shop")


@pytest.mark.parametrize("control", [0, 0.3])
def test_intervals_cover_the_truth_on_a_bandits_own_log(control):
    results = list(evaluations(range(1002, 1004), 2400, control))
    answered = [(found, truth) for _, found, truth in results if not found.cannot_answer]
    assert len(answered) >= 4
    assert sum(not found.low <= truth <= found.high for found, truth in answered) <= 1
