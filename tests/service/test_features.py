"""A bandit with Features, among all that any bandit does."""

import io
import math
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import grpc
import numpy as np
import pandas as pd
import pytest

from betabucket import (
    ConflictError,
    Features,
    Hashed,
    InvalidRequestError,
    LimitExceededError,
    Prior,
)
from betabucket.v1 import types_pb2 as wire
from betabucket_server.journal.stores import open_store
from betabucket_server.model import limits
from betabucket_server.model.format.ids import id_rows
from betabucket_server.model.state import waiting
from betabucket_server.service import backup
from betabucket_server.service.backup_file import BackupFile
from betabucket_server.service.naming import Namer
from tests.replicas import totals
from tests.servers import LocalServer, state_of
from tests.service.calls import call, served, withdraw
from tests.upgrades.write_fixture import back_up

FEATURES = Features(["device", "country"], numbers=["age"])
IOS, WEB = {"device": "ios"}, {"device": "web"}


@pytest.fixture
def feed(client):
    return client.create_bandit("feed", ["a", "b"], FEATURES)


def visitors(rows, seed=0):
    random = np.random.default_rng(seed)
    return {
        "device": random.choice(["ios", "web"], rows).tolist(),
        "country": random.choice(["DE", "FR", "IT"], rows).tolist(),
        "age": random.uniform(18, 80, rows),
    }


def suits(contexts, arms):
    return [
        (device == "ios") == (arm == "a")
        for device, arm in zip(contexts["device"], arms, strict=True)
    ]


def teach(feed, rounds=6, rows=100):
    """The arm "a" pays on iOS, and "b" elsewhere."""
    for seed in range(rounds):
        batch = feed.select_batch(contexts := visitors(rows, seed))
        assert feed.update_batch(batch.ids, suits(contexts, batch.arms)).counts == {"applied": rows}


def knows(feed):
    return served(feed, 200, IOS)["a"] > 180 and served(feed, 200, WEB)["b"] > 180


def codes_in(server, ids):
    state = server.state("feed")
    return state.outcomes.decisions_of(id_rows(ids, 2000), state.now.sequence)[1].tolist()


def beliefs(feed, context=IOS | {"age": 30}):
    return [(row.arm, row.alpha, row.beta) for row in feed.posteriors(context)]


def test_a_context_never_seen_is_served_from_its_values(feed):
    teach(feed)
    assert served(feed, 200, {"device": "ios", "country": "NZ", "age": 500})["a"] > 180
    assert feed.select({"device": "web", "country": None, "age": math.nan}).arm == "b"


def test_draws_are_from_the_betas_that_posteriors_gives(feed):
    teach(feed, rounds=1, rows=12)
    (_, *a), (_, *b) = beliefs(feed, {"country": "DE"})
    random = np.random.default_rng(0)
    chance = (random.beta(*a, 200_000) > random.beta(*b, 200_000)).mean()
    assert served(feed, 20_000, {"country": "DE"})["a"] / 20_000 == pytest.approx(chance, abs=0.015)


def test_a_select_writes_nothing_and_its_id_counts_once_across_a_restart(server, feed):
    served(feed, 100)
    sequence = server.state("feed").now.sequence
    decision = feed.select({"device": "a value never seen", "age": 3})
    assert (server.state("feed").now.sequence, decision.bucket) == (sequence, None)
    server.restart()
    statuses = [feed.update(decision.id, reward) for reward in (0, 0, 1, 1)]
    assert statuses == ["applied", "duplicate", "applied", "duplicate"]
    assert totals(feed) == (1, 1)


def test_an_id_with_eight_features_is_under_100_characters(client):
    feed = client.create_bandit("feed", ["a"], Features(list("abcdef"), numbers=["x", "y"]))
    assert len(feed.select().id) == 81


def test_an_id_whose_codes_were_altered_is_unknown(feed):
    ios, web = feed.select(IOS).id, feed.select(WEB).id
    assert feed.update_batch([ios[:41] + web[41:], ios[1:41]], 1).counts == {"unknown": 2}


def test_every_shape_of_contexts_gives_the_same_codes(server, feed):
    rows = [{"device": "ios", "country": 49, "age": 31.5}, {"age": 7}, {"device": "web"}]
    frame = pd.DataFrame(rows)
    shapes = [rows, frame, frame.convert_dtypes(), frame.to_dict("list")]
    codes = [codes_in(server, feed.select_batch(shape).ids) for shape in shapes]
    assert codes == [codes_in(server, [feed.select(row).id for row in rows])] * len(shapes)


@pytest.mark.parametrize(
    ("context", "named"),
    [
        ({"colour": "red"}, "colour"),
        ({"colour": 1.5}, "colour"),
        ({"age": "31"}, "age"),
        ({"age": math.inf}, "age"),
        ({"age": -1e300}, "age"),
        ({"age": np.datetime64("2020-01-01", "ns")}, "age"),
        ({"device": 1.5}, "device.*among the numbers"),
    ],
)
def test_a_bad_value_is_refused_by_its_features_name(feed, context, named):
    attempts = (
        lambda: feed.select(context),
        lambda: feed.select_batch([{}, context]),
        lambda: feed.record([context], ["a"], 1, 1),
        lambda: feed.posteriors(context),
    )
    for attempt in attempts:
        with pytest.raises(InvalidRequestError, match=named):
            attempt()
    assert totals(feed) == (0, 0)


@pytest.mark.parametrize("given", [{"features": {"age": "31"}}, {"numbers": {"device": 3}}])
def test_the_server_refuses_a_value_of_the_wrong_kind(server, feed, given):
    with pytest.raises(grpc.RpcError, match=r"features\.(age|device)"):
        call(server, "Select", bandit="feed", **given)


def test_declarations_that_cannot_work_are_refused_by_name(client, feed):
    many = [f"f{i:03}" for i in range(limits.FEATURES + 1)]
    with pytest.raises(LimitExceededError, match="f256"):
        client.create_bandit("other", ["a"], Features(many))
    hashed = client.create_bandit("hashed", ["a"], Hashed(["device"], 4))
    for attempt, problem in [
        (lambda: client.create_bandit("other", buckets=Features()), "at least one"),
        (lambda: client.create_bandit("other", buckets=Features("x", numbers="x")), "'x'.*twice"),
        (lambda: client.create_bandit("other", buckets=FEATURES, prior=Prior(1, 9)), "learned"),
        (lambda: feed.configure(prior=Prior(1, 9)), "learned"),
        (lambda: feed.add_arms("c", prior=Prior(1, 9)), "learned"),
        (lambda: feed.configure(buckets=Hashed(["device"], 4)), "buckets"),
        (lambda: feed.bucket_of(IOS), "no buckets"),
        (lambda: feed.select("ios"), "dict"),
        (lambda: hashed.configure(buckets=FEATURES), "buckets"),
        (lambda: hashed.add_arms("c", features={"topic": "x"}), "Features"),
    ]:
        with pytest.raises(InvalidRequestError, match=problem):
            attempt()
    assert feed.configure(prior=None).prior == Prior.learned()


def test_the_most_features_in_the_longest_lists(client):
    names = [f"f{i}" for i in range(limits.FEATURES)]
    feed = client.create_bandit("feed", [f"{arm}" for arm in range(30)], Features(names))
    pages = feed.select_top_batch([dict.fromkeys(names[::50], "x")] * 500, 30)
    assert feed.update_batch(pages.ids[0] + pages.ids[-1], 0).counts == {"applied": 60}


def test_features_come_and_go_with_nothing_reset(server, client, feed):
    teach(feed)
    stale, before, ids = client.bandit("feed"), beliefs(feed), [feed.select(IOS).id]
    more = Features(["device", "country", "source"], numbers=["age", "basket"])
    assert feed.configure(buckets=more).buckets == more
    assert beliefs(feed) == before
    ids.append(stale.select(IOS | {"source": 7, "basket": 1.5}).id)
    fresh = feed.select(IOS | {"source": "7", "basket": 1.5})
    assert codes_in(server, [ids[1]]) == codes_in(server, [fresh.id])

    feed.configure(buckets=Features(["device", "source"]))
    ids.append(stale.select(IOS | {"country": "DE", "age": 3}).id)
    server.restart()
    assert feed.update_batch(ids * 2, 1).counts == {"applied": 3, "duplicate": 3}
    assert knows(feed)
    for declared in (FEATURES, Features(["source", "device"])):
        assert client.create_bandit("feed", buckets=declared).info().version == 3
    with pytest.raises(ConflictError, match="someone else"):
        stale.configure(buckets=more)


def test_an_old_id_is_credited_to_the_values_that_it_had(feed):
    batch = feed.select_batch(contexts := visitors(600))
    feed.configure(buckets=Features(["aaa", "device"]))
    feed.update_batch(batch.ids, suits(contexts, batch.arms))
    assert knows(feed)


def test_arms_keep_their_features_until_they_are_forgotten(server, feed):
    feed.add_arms(["a", "c"], features=[{"topic": "sport", "year": 2020}, None])
    feed.add_arms(["d"], features=pd.DataFrame({"topic": ["news"]}))
    sequence = server.state("feed").now.sequence
    feed.add_arms("d", features={"topic": "news"})
    assert server.state("feed").now.sequence == sequence
    server.live("feed").save_snapshot()
    server.restart()
    feed.forget_arms("d")
    feed.add_arms("e")
    described = {arm.name: arm.features for arm in feed.arms() if arm.features}
    assert described == {"a": {"topic": "sport", "year": "2020"}}
    with pytest.raises(LimitExceededError, match="'f'"):
        feed.add_arms("f", features=dict.fromkeys("abcdefghijklmnopq", "x"))


def test_an_arms_features_can_be_taken_away(server, feed):
    feed.add_arms(["a", "b"], features={"topic": ["sport", "news"]})
    sequence = server.state("feed").now.sequence
    feed.add_arms(["a", "b"])
    for _ in range(2):
        feed.add_arms(["a", "c"], features=[{}, {}])
    assert server.state("feed").now.sequence == sequence + 1
    assert [arm.features for arm in feed.arms()] == [{}, {"topic": "news"}, {}]


def test_one_long_id_cannot_make_a_huge_event_of_many_short_ones(server, feed):
    ids = ["x"] * 20_000 + ["x" * 1000]
    with pytest.raises(grpc.RpcError, match="characters of ids"):
        call(server, "UpdateBatch", bandit="feed", ids=ids, rewards=[0] * len(ids))
    assert feed.update_batch(ids, 0).counts == {"unknown": len(ids)}


def test_naming_the_values_of_a_deleted_bandit_holds_up_no_other(server, client, feed):
    feed.update_batch(feed.select_batch([IOS] * 100).ids, 0)
    server.advance(1)
    live = server.live("feed")
    client.delete_bandit("feed")
    texts = state_of(live).features.texts
    texts.clear()
    Namer().name_common_values(live)
    assert not texts


def test_a_long_history_comes_in_parts_so_that_selects_get_their_turn(server, feed):
    rows = limits.MODELLED_ROWS + 1
    whole = {"arms": ["a"] * rows, "trials": [1] * rows, "successes": [0] * rows, "key": "k"}
    with pytest.raises(grpc.RpcError, match="record fewer"):
        call(server, "Record", bandit="feed", contexts=wire.Contexts(rows=rows), **whole)
    assert feed.record([IOS] * rows, ["a"] * rows, 1, 0)
    assert totals(feed) == (rows, 0)


def test_history_teaches_it(feed):
    contexts = [IOS, IOS, WEB, WEB]
    assert feed.record(contexts, list("abab"), 10_000, [900, 300, 300, 900], key="k")
    assert not feed.record(contexts, list("abab"), 10_000, [900, 300, 300, 900], key="k")
    assert [row.mean for row in feed.posteriors(IOS)] == pytest.approx([0.09, 0.03], rel=0.1)
    assert totals(feed) == (40_000, 2400)


def test_a_window_holds_outcomes_back_through_a_snapshot_and_a_change_of_features(server, feed):
    feed.configure(attribution_window=60)
    untaught = beliefs(feed)
    batch = feed.select_batch(contexts := visitors(600))
    clicked = [
        id for id, suited in zip(batch.ids, suits(contexts, batch.arms), strict=True) if suited
    ]
    feed.update_batch(clicked[::2], 1)
    feed.configure(buckets=Features(["aaa", "device"], numbers=["age"]))
    server.live("feed").save_snapshot()
    server.restart()
    feed.update_batch(clicked, 1)
    assert (beliefs(feed), feed.posteriors().pending.sum()) == (untaught, 600)
    server.advance(65)
    assert totals(feed) == (600, len(clicked))
    assert feed.posteriors(IOS)[0].mean > 0.9
    assert knows(feed)


def test_decisions_that_are_withdrawn_or_whose_arm_is_forgotten_teach_nothing(server, feed):
    feed.configure(attribution_window=60)
    untaught = beliefs(feed)
    contexts = wire.Contexts(features=[{"name": "device", "values": ["ios"] * 50}])
    call(server, "SelectBatch", bandit="feed", contexts=contexts, top=2, request_id="lost")
    withdraw(server, feed, "lost")
    feed.select_batch([IOS] * 50, candidates=["b"])
    feed.forget_arms("b")
    feed.add_arms("b")
    server.advance(65)
    assert (beliefs(feed), totals(feed)) == (untaught, (0, 0))


def test_past_the_bound_on_waiting_decisions_the_oldest_are_learned_early(
    server, feed, monkeypatch
):
    monkeypatch.setattr(waiting, "MOST_NUMBERS", 1000)
    feed.configure(attribution_window=600)
    batch = feed.select_batch(contexts := visitors(1000))
    server.advance(1)
    assert not server.state("feed").features.waiting.slices
    feed.update_batch(batch.ids, rewards := suits(contexts, batch.arms))
    server.advance(650)
    assert totals(feed) == (1000, sum(rewards))
    assert knows(feed)


def test_decay_lets_it_change_its_mind(server, feed):
    feed.configure(half_life=60)
    feed.record([IOS, IOS], ["a", "b"], 100_000, [10_000, 50_000])
    assert served(feed, 100, IOS)["b"] == 100
    server.advance(60 * 30)
    teach(feed)
    assert knows(feed)


def test_the_cap_the_control_group_pools_and_lists(feed):
    teach(feed)
    feed.add_arms(["c"])
    assert feed.select_top(IOS, 2, exclude=["c"]).arms == ["a", "b"]
    assert feed.rerank(WEB, list("vwxyzc"), slot=5).items[4] == "b"
    feed.configure(max_arm_share=0.5)
    assert served(feed, 1000, IOS)["a"] <= 510

    feed.configure(exploration_ratio=0, max_arm_share=None)
    before, control = beliefs(feed), feed.select_batch([IOS] * 100)
    assert feed.update_batch(control.ids, 1).counts == {"applied": 100}
    assert (beliefs(feed), set(control.arms)) == (before, {None})

    feed.configure(exploration_ratio=1, graduate_after=2000)
    assert served(feed, 3000, IOS, candidates=["c"])[None] > 0
    assert [arm.name for arm in feed.graduates().arms] == ["c"]


def test_a_snapshot_changes_nothing_of_what_is_learned_after_it(server, client):
    twins = [client.create_bandit(name, ["a", "b"], FEATURES) for name in ("saved", "replayed")]
    for seed in range(4):
        contexts = visitors(300, seed)
        arms = ["a", "b", "a"] * 100
        for twin in twins:
            twin.record(contexts, arms, 1, suits(contexts, arms))
        server.live("saved").save_snapshot()
        server.restart()
    assert beliefs(twins[0]) == beliefs(twins[1])


def test_only_the_texts_of_common_values_are_stored(server, client, tmp_path):
    feed = client.create_bandit("feed", ["a"], Features(["user"]))
    users = [f"rare-{i}" for i in range(200)] + ["frequent-visitor"] * 800
    feed.update_batch(feed.select_batch({"user": users}).ids, [0, 1] * 500)
    server.advance(1)
    server.restart()
    assert [list(texts.values()) for texts in server.state("feed").features.texts.values()] == [
        ["frequent-visitor"]
    ]


def test_replicas_fold_the_same_journal_into_the_same_model(replica, valkey_url):
    one, other = replica(valkey_url), replica(valkey_url)
    feeds = [each.client.create_bandit("feed", ["a", "b"], FEATURES) for each in (one, other)]
    for seed in range(6):
        batch = feeds[seed % 2].select_batch(contexts := visitors(100, seed))
        feeds[1 - seed % 2].update_batch(batch.ids, suits(contexts, batch.arms))
        if seed == 2:
            one.live().save_snapshot()
    other.deaf = True
    feeds[0].configure(buckets=Features(["device", "source"], numbers=["age"]))
    assert feeds[1].update(feeds[1].select({"source": "mail"}).id, 1) == "applied"
    late = replica(valkey_url).client.bandit("feed")
    assert beliefs(feeds[0]) == beliefs(feeds[1]) == beliefs(late)
    assert knows(late)


def test_a_backup_keeps_the_model_and_its_open_ids(server, feed, connect, tmp_path):
    teach(feed)
    open_id, file = feed.select(IOS).id, BackupFile(io.BytesIO(back_up(server.address)), "it")
    assert file.version_of("feed") == 2
    with closing(open_store(str(tmp_path / "copy"))) as store:
        backup.restore(file, backup.check(file, []), store)
    with LocalServer(tmp_path / "copy") as copy, connect(copy.address, timeout=30) as client:
        assert beliefs(client.bandit("feed")) == beliefs(feed)
        assert client.bandit("feed").update_batch([open_id] * 2, 1).counts["applied"] == 1


def test_concurrent_selects_are_merged_and_a_bad_one_fails_alone(server, feed):
    def select(row):
        try:
            decision = feed.select({"colour": "red"} if row == 7 else contexts[row % 3])
            return codes_in(server, [decision.id])
        except InvalidRequestError:
            return None

    contexts = [IOS, {"age": 31.5}, WEB | {"age": 2}]
    expected = [None if row == 7 else select(row) for row in range(200)]
    with ThreadPoolExecutor(16) as threads:
        assert list(threads.map(select, range(200))) == expected
