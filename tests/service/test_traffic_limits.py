"""`max_arm_share` and `exploration_ratio`."""

from collections import Counter
from itertools import chain

import numpy as np
import pytest

from betabucket import Hashed
from betabucket_server.model.format.decisions import GROUPS
from betabucket_server.model.state.counts.planes import TALLY_COLUMN, TALLY_KEY, TRIALS
from tests.service.calls import pin, served

UNITS = [f"user-{number}" for number in range(4000)]


def capped(client, arms, share=0.2):
    """A bandit whose arm "0" always draws highest, then "1", and so on."""
    feed = client.create_bandit("feed", map(str, range(arms)), max_arm_share=share)
    pin(feed, {str(arm): 0.9 - arm / 200 for arm in range(arms)})
    return feed


def worst_excess(arms, share):
    """The most by which any arm passes its share, over every run of decisions."""
    surplus = np.cumsum([np.insert((np.array(arms) == a) - share, 0, 0) for a in set(arms)], axis=1)
    return (surplus - np.minimum.accumulate(surplus, axis=1)).max()


@pytest.mark.parametrize(("arms", "share"), [(5, 0.2), (20, 0.2), (3, 0.5), (100, 0.01)])
def test_the_cap_holds_over_every_run_within_batches_and_across_calls(client, arms, share):
    feed = capped(client, arms, share)
    sizes = [1, 3000, *[7] * 30, 1000]
    chosen = list(chain.from_iterable(feed.select_batch([None] * size) for size in sizes))
    arms = [decision.arm for decision in chosen]
    assert worst_excess(arms, share) <= 10
    assert arms.count("0") >= 0.95 * share * len(arms)
    assert not any(decision.over_cap for decision in chosen)


def test_the_overflow_goes_to_the_next_highest_draw(client):
    found = served(capped(client, 20, 0.4), 1000)
    assert found == pytest.approx({"0": 400, "1": 400, "2": 200}, abs=10)


@pytest.mark.parametrize("k", [2, 4, 5, 50])
def test_each_place_in_a_list_is_a_decision_under_the_cap(client, k):
    pages = capped(client, 100, 1 / max(k, 10)).select_top_batch([None] * 300, k).arms
    assert all(len(set(page)) == k for page in pages)
    assert worst_excess(list(chain.from_iterable(pages)), 1 / max(k, 10)) <= 10


def test_the_cap_holds_in_a_reranks_slot(client):
    pages = capped(client, 10).rerank_batch([None] * 1000, list("vwxyz"), slot=5)
    assert worst_excess([items[4] for items in pages.items], 0.2) <= 10


def test_too_few_arms_share_evenly_say_so_and_are_not_starved_afterwards(client):
    feed = capped(client, 10)
    batch = feed.select_batch([None] * 900, candidates=["0", "1", "2"])
    assert Counter(batch.arms) == pytest.approx({"0": 300, "1": 300, "2": 300}, abs=3)
    assert not any(decision.over_cap for decision in batch[:10])
    assert all(decision.over_cap for decision in batch[100:])
    assert served(feed, 1000)["0"] >= 190


def test_control_requests_earn_no_room_under_the_cap(client):
    feed = capped(client, 10)
    feed.configure(exploration_ratio=0.3)
    assert worst_excess([arm for arm in feed.select_batch([None] * 3000).arms if arm], 0.2) <= 10


def tallies(server):
    """(trials, successes) by (period, whether it is the control group)."""
    sums = {}
    for piece in server.state("feed").cells.grid.pieces():
        for place in np.flatnonzero(piece.cell_keys() >= TALLY_KEY):
            period, tally = divmod(piece.columns[place] - TALLY_COLUMN, 2 * GROUPS)
            key = period, tally >= GROUPS
            sums[key] = sums.get(key, 0) + piece.values[TRIALS : TRIALS + 2, place]
    return {key: tuple(values) for key, values in sums.items()}


def test_a_control_request_has_no_arm_and_teaches_no_posterior(server, client):
    feed = client.create_bandit("feed", ["a"], exploration_ratio=0.25)
    batch = feed.select_batch([None] * 4000)
    explored = sum(batch.explored)
    assert explored == pytest.approx(1000, abs=120)
    assert batch.arms == ["a" if side else None for side in batch.explored]
    assert feed.update_batch(batch.ids * 2, 0.5).counts == {"applied": 4000, "duplicate": 4000}
    feed.record([None], ["a"], 10, 0)
    assert [row.trials for row in feed.posteriors()] == [explored + 10]
    control = 4000 - explored
    assert tallies(server) == {
        (0, False): (explored, explored / 2),
        (0, True): (control, control / 2),
    }


def test_lists_are_tallied_by_page_on_both_sides_and_by_period(server, client):
    feed = client.create_bandit("feed", list("abc"), attribution_window=10)
    expected = {}
    for period, ratio in enumerate([0.5, 0.8], start=1):
        feed.configure(exploration_ratio=ratio)
        pages = feed.select_top_batch([None] * 100, 2)
        assert [len(arms) for arms in pages.arms] == [2 * side for side in pages.explored]
        feed.update_batch(pages.page_ids[:30], 1)
        for control in (False, True):
            rows = np.array(pages.explored) != control
            expected[period, control] = rows.sum(), rows[:30].sum()
    server.restart(after=11)
    assert tallies(server) == expected
    assert feed.posteriors().successes.sum() == 0


def sides(bandit):
    return np.array(bandit.select_batch([None] * len(UNITS), units=UNITS).explored)


def test_a_unit_keeps_its_side_and_a_higher_ratio_only_adds_to_the_explored(server, client):
    feed = client.create_bandit("feed", ["a"], exploration_ratio=0.3)
    before = sides(feed)
    server.restart()
    assert (sides(feed) == before).all()
    assert feed.select_top_batch([None] * 50, 1, units=UNITS[:50]).explored == list(before[:50])
    assert [feed.select(unit=unit).explored for unit in UNITS[:20]] == list(before[:20])
    feed.configure(exploration_ratio=0.6)
    after = sides(feed)
    assert after[before].all()
    assert (before.mean(), after.mean()) == pytest.approx((0.3, 0.6), abs=0.03)


def test_a_units_side_is_independent_of_its_bucket_and_of_other_bandits(client):
    feed = client.create_bandit("feed", ["a"], Hashed(["user"], 2), exploration_ratio=0.5)
    other = client.create_bandit("other", ["a"], exploration_ratio=0.5)
    batch = feed.select_batch({"user": UNITS}, units=UNITS)
    assert abs(np.corrcoef([batch.explored, batch.buckets, sides(other)])[0, 1:]).max() < 0.07
