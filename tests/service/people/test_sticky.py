from contextvars import copy_context
from pathlib import Path

import pytest

from betabucket import Features, Hashed, InvalidRequestError, Segments
from betabucket_server.journal.contract import StoreUnavailable
from betabucket_server.model import limits
from betabucket_server.service import delivery
from betabucket_server.service.columns import Contexts
from betabucket_server.service.deciding import selecting
from betabucket_server.service.deciding.visits import Visits
from tests.replicas import eventually, totals
from tests.service.calls import arms_by_name, select_as, withdraw

DAY = 86_400
ARMS = list("abcd")
PEOPLE = [f"person-{number}" for number in range(200)]


def visit(bandit, units=PEOPLE, context=None, **options):
    return list(bandit.select_batch([context] * len(units), units=units, **options))


def pending(bandit):
    return sum(arm.pending for arm in bandit.arms())


@pytest.mark.parametrize(
    ("buckets", "first", "later"),
    [
        (Segments(), "new", "regular"),
        (Hashed(["f"], 1000), {"f": "x"}, {"f": "y"}),
        (Features(["f"]), {"f": "x"}, {"f": "y"}),
    ],
)
def test_a_unit_keeps_its_decision_in_any_context_and_writes_nothing(
    server, client, buckets, first, later
):
    shop = client.create_bandit("shop", ARMS, buckets, sticky_for=DAY, exploration_ratio=0.8)
    before = visit(shop, context=first)
    assert {each.arm for each in before} == {*ARMS, None}
    written = server.state("shop").now.sequence
    assert visit(shop, context=later) == before
    assert shop.select(later, unit=PEOPLE[7]) == before[7]
    assert visit(shop, [None, PEOPLE[1]], first)[1] == before[1]
    assert server.state("shop").now.sequence == written

    mixed = visit(shop, ["stranger", PEOPLE[0], None, "stranger", None], later)
    assert (mixed[1], mixed[3]) == (before[0], mixed[0])
    assert len({each.id for each in mixed}) == 4
    assert shop.update_batch([each.id for each in mixed], 1).counts["applied"] == 4


@pytest.mark.one_client
def test_units_outlast_restarts_and_snapshots_and_their_text_is_not_stored(server, client):
    shop = client.create_bandit("shop", ARMS, sticky_for=8 * DAY, attribution_window=30 * DAY)
    before = []
    for start in range(0, 200, 50):  # Each is a generation, and the next snapshot leaves it out.
        before += visit(shop, PEOPLE[start : start + 50])
        if start != 150:
            server.live("shop").save_snapshot()
            server.advance(DAY)
    server.restart()
    assert visit(shop) == before
    assert pending(shop) == 200
    assert server.live("shop").describe().format_version == 2
    assert not any(b"person-" in file.read_bytes() for file in Path(server.store).iterdir())


@pytest.mark.one_client
def test_a_decision_lasts_its_term_and_then_its_memory_is_freed(server, client):
    shop = client.create_bandit("shop", ARMS, sticky_for=100)
    first = shop.select(unit="ann")
    server.advance(99.5)
    assert shop.select(unit="ann") == first
    server.advance(0.5)
    assert shop.select(unit="ann").id != first.id
    server.advance(103)
    assert server.state("shop").outcomes.units.size == 0


@pytest.mark.one_client
def test_at_the_limit_the_oldest_units_go_first(server, client, monkeypatch):
    monkeypatch.setattr(limits, "UNIT_BYTES", 150 * 64)
    shop = client.create_bandit("shop", ARMS, sticky_for=80)
    old = visit(shop, PEOPLE[:100])
    server.advance(10)
    new = visit(shop, PEOPLE[100:])
    assert visit(shop, PEOPLE[100:]) == new
    assert shop.select(unit=PEOPLE[0]).id != old[0].id


@pytest.mark.parametrize(
    "lose", ["candidates", "exclude", "pause_arms", "forget_arms", "reset_arms", "retract"]
)
@pytest.mark.one_client
def test_a_unit_whose_decision_cannot_be_served_keeps_a_new_one(client, lose):
    shop = client.create_bandit("shop", ARMS, sticky_for=DAY)
    first, options = shop.select(unit="ann"), {}
    if lose == "candidates":
        options = {"candidates": [arm for arm in ARMS if arm != first.arm]}
    elif lose == "exclude":
        options = {"exclude": [first.arm]}
    else:
        getattr(shop, lose)([first.id if lose == "retract" else first.arm])
    second = shop.select(unit="ann", **options)
    assert second.id != first.id
    assert second.arm != first.arm or lose in ("reset_arms", "retract")
    assert shop.select(unit="ann", candidates=[]).arm is None
    assert shop.select(unit="ann") == second


@pytest.mark.one_client
def test_each_row_is_held_to_its_own_lists(client):
    arms = [f"arm-{number}" for number in range(10)]
    shop = client.create_bandit("shop", arms, sticky_for=DAY)
    rows = visit(shop, ["ann"] * 20, candidates=[[arm] for arm in arms * 2])
    assert [each.arm for each in rows] == arms * 2
    bob, eve = visit(shop, ["bob", "eve"])
    rows = visit(shop, ["new", "bob", "eve"], exclude=[arms[1:], [bob.arm], []])
    assert (rows[0].arm, rows[1].arm != bob.arm, rows[2]) == (arms[0], True, eve)


@pytest.mark.parametrize("window", [None, 3600])
@pytest.mark.one_client
def test_a_purchase_on_the_last_visit_counts_and_the_person_is_one_trial(server, client, window):
    shop = client.create_bandit(
        "shop", ["a"], sticky_for=30 * DAY, attribution_window=window, goal="value"
    )
    shop.update(shop.select(unit="ann").id, 0)
    server.advance(30 * DAY - 1)
    last = shop.select(unit="ann")
    server.advance(600)
    assert shop.update(last.id, 1, value=40, occurred_at=server.clock()) == "applied"
    assert (totals(shop), shop.posteriors().values.tolist()) == ((1, 1), [40])


@pytest.mark.one_client
def test_a_new_ratio_moves_no_unit_unless_it_is_zero_or_one(client):
    shop = client.create_bandit("shop", ARMS, sticky_for=DAY, exploration_ratio=0.3)
    before = visit(shop)
    shop.configure(exploration_ratio=0)
    assert {each.arm for each in visit(shop)} == {None}
    shop.configure(exploration_ratio=0.6)
    assert visit(shop) == before
    shop.configure(exploration_ratio=1)
    for old, new in zip(before, visit(shop), strict=True):
        assert new == old if old.explored else new.explored


@pytest.mark.one_client
def test_a_shorter_term_holds_at_once_and_a_longer_one_for_new_decisions(server, client):
    shop = client.create_bandit("shop", ARMS, sticky_for=100)
    first = shop.select(unit="ann")
    shop.configure(sticky_for=10)
    server.advance(10)
    assert (second := shop.select(unit="ann")).id != first.id
    shop.configure(sticky_for=100)
    server.advance(10)
    assert shop.select(unit="ann").id not in (first.id, second.id)
    shop.configure(sticky_for=None)
    assert server.state("shop").outcomes.units.size == 0


@pytest.mark.one_client
def test_a_withdrawn_decision_counts_again_when_its_unit_returns(server, client):
    shop = client.create_bandit("shop", ARMS, sticky_for=DAY, attribution_window=DAY)
    shop.select(unit="ann")
    lost = select_as(server, shop, "lost", ["x"] * 4, units=["ann", "bob", "", "eve"])
    server.live("shop").save_snapshot()
    server.restart()
    withdraw(server, shop, "lost", [0, 1, 2])
    assert pending(shop) == 2
    assert [each.id for each in visit(shop, ["bob", "bob"])] == [lost.ids[1]] * 2
    assert pending(shop) == 3


@pytest.mark.parametrize("lost", [("first", "second"), ("second", "first")])
@pytest.mark.one_client
def test_a_decision_counts_until_every_call_that_got_it_is_withdrawn(server, client, lost):
    shop = client.create_bandit("shop", ARMS, sticky_for=DAY, attribution_window=DAY)
    for request_id in ("first", "second"):
        select_as(server, shop, request_id, ["x"], units=["ann"])
    server.live("shop").save_snapshot()
    server.restart()
    for _ in range(2):
        withdraw(server, shop, lost[0])
        assert pending(shop) == 1
    withdraw(server, shop, lost[1])
    assert pending(shop) == 0

    visit(shop, ["bob"])
    server.advance(75)
    written = server.state("shop").now.sequence
    visit(shop, ["bob"])
    assert server.state("shop").now.sequence == written


@pytest.mark.one_client
def test_the_loser_of_a_race_counts_when_the_winner_is_taken_back(server, client, monkeypatch):
    shop = client.create_bandit("shop", ARMS, sticky_for=DAY, attribution_window=DAY)
    live, take_backs = server.live("shop"), []
    batch, event = selecting.Batch(Contexts(1), ["ann"]), Visits.event

    def win():
        delivery.take_backs.set(take_backs)
        selecting.select(live, batch)

    def after_another_call_has_won(*arguments):
        monkeypatch.undo()
        copy_context().run(win)
        return event(*arguments)

    monkeypatch.setattr(Visits, "event", after_another_call_has_won)
    selecting.select(live, batch)
    (take_back,) = take_backs
    take_back([])
    assert pending(shop) == 1


def test_a_retry_delivers_the_lost_decisions_and_does_not_withdraw_them(
    server, connect, monkeypatch
):
    serve, replies = selecting.serve, []

    def lose_the_first_reply(*arguments):
        replies.append(serve(*arguments))
        if len(replies) == 1:
            raise StoreUnavailable("lost")
        return replies[-1]

    monkeypatch.setattr(selecting, "serve", lose_the_first_reply)
    with connect(server.address, timeout=30) as client:
        shop = client.create_bandit("shop", ARMS, sticky_for=DAY, attribution_window=DAY)
        visit(shop, ["ann", None, "bob"])
    with connect(server.address, timeout=30) as client:
        assert (len(replies), pending(client.bandit("shop"))) == (2, 3)


@pytest.mark.one_client
def test_units_keep_their_ids_when_features_change(client):
    shop = client.create_bandit("shop", ARMS, Features(["f"]), sticky_for=DAY)
    ann = shop.select({"f": "x"}, unit="ann")
    shop.configure(buckets=Features(["f", "g"]))
    bob, again = visit(shop, ["bob", "ann"], {"g": "y"})
    assert (again, shop.select({}, unit="ann"), shop.select({}, unit="bob")) == (ann, ann, bob)
    assert shop.update_batch([ann.id, bob.id], 1).counts == {"applied": 2}


@pytest.mark.one_client
def test_lists_for_units_are_refused_by_name(client):
    shop = client.create_bandit("shop", ARMS, sticky_for=DAY)
    with pytest.raises(InvalidRequestError, match="sticky_for"):
        shop.select_top(None, 2, unit="ann")
    assert len(shop.select_top(None, 2).arms) == 2


@pytest.mark.one_client
def test_with_the_store_down_only_new_units_go_without_ids(server, client, monkeypatch):
    shop = client.create_bandit("shop", ARMS, sticky_for=DAY)
    ann = shop.select(unit="ann")

    def fail(*_):
        raise StoreUnavailable("down")

    monkeypatch.setattr(server.live("shop")._journal, "append", fail)
    again, bob, twice, nobody = visit(shop, ["ann", "bob", "bob", None])
    assert (again, bob.id, twice.id) == (ann, None, None)
    assert bob.arm in ARMS
    assert nobody.id


def test_replicas_that_meet_a_unit_at_once_agree(replica, valkey_url):
    one, other = replica(valkey_url), replica(valkey_url)
    first = one.client.create_bandit("feed", ARMS, sticky_for=DAY, attribution_window=DAY)
    first.select()
    second = eventually(lambda: other.client.bandit("feed"))
    second.posteriors()
    other.deaf = True
    before = visit(first, PEOPLE[:100])
    after = visit(second)
    assert after[:100] == before
    assert visit(first) == after
    assert sum(arm.exposures for arm in arms_by_name(second).values()) == 201
