"""Outcomes that are held up on their way must not bend the rate that is learned."""

import time
from itertools import product

import pytest

from betabucket import ConflictError
from betabucket_server.model.settings import DAY
from tests.service.calls import call, counts

WINDOW, HORIZON = 100, 1000
REWARDS = [1, 0, 0, 0] * 5


def test_by_default_a_file_of_yesterdays_outcomes_counts_whole(server, client):
    feed = client.create_bandit("feed", ["a"])
    ids = []
    for _ in REWARDS:
        ids.append(feed.select().id)
        server.advance(DAY / len(REWARDS))
    server.restart(after=DAY)  # to the very end of the next day
    assert feed.update_batch(ids, REWARDS).statuses == ["applied"] * 20
    assert counts(feed) == (20, 5, 0)


def test_a_program_with_no_horizon_still_finds_a_bandit_that_has_the_former_default(client):
    client.create_bandit("feed", ["a"], update_horizon=DAY)
    feed = client.create_bandit("feed", ["a"])
    assert feed.info().settings.update_horizon == DAY
    with pytest.raises(ConflictError, match="update_horizon"):
        client.create_bandit("feed", ["a"], update_horizon=3 * DAY)
    assert feed.configure(update_horizon=None).settings.update_horizon == 3 * DAY


@pytest.mark.one_client
def test_whichever_outcome_is_held_up_the_rate_stays_true(server, client):
    terms = [(None, "failure"), (WINDOW, "failure"), (WINDOW, "ignore")]
    for n, ((window, silence), held_up, timed, zero_first) in enumerate(
        product(terms, [{0}, {1}, {0, 1}], [False, True], [False, True])
    ):
        if window and silence == "failure" and 1 in held_up and not timed:
            continue  # Such a click cannot be told from one that happened after the window.
        settings = {"attribution_window": window, "silence": silence, "update_horizon": HORIZON}
        feed = client.create_bandit(f"feed-{n}", ["a"], **settings)
        shown_at, ids = server.clock(), feed.select_batch([None] * 20).ids
        reporting = {
            0: [id for id, reward in zip(ids, REWARDS, strict=True) if zero_first or not reward],
            1: [id for id, reward in zip(ids, REWARDS, strict=True) if reward],
        }
        for rewards in ({0, 1} - held_up, held_up):
            for reward in sorted(rewards):
                feed.update_batch(reporting[reward], reward, occurred_at=shown_at * timed or None)
            server.advance(2 * WINDOW)
        assert counts(feed) == (20, 5, 0), (settings, held_up, timed, zero_first)
        client.delete_bandit(feed.name)


@pytest.mark.parametrize("silence", ["failure", "ignore"])
def test_a_zero_and_a_click_are_late_alike(server, client, silence):
    settings = {"attribution_window": WINDOW, "silence": silence, "update_horizon": HORIZON}
    feed = client.create_bandit("feed", ["a"], **settings)
    shown_at, ids = server.clock(), feed.select_batch([None] * 2).ids
    server.advance(2 * WINDOW)
    before = counts(feed)
    assert feed.update_batch(ids, [0, 1], occurred_at=server.clock()).statuses == ["late"] * 2
    server.advance(HORIZON)
    for occurred_at in (None, shown_at):
        assert feed.update_batch(ids, [0, 1], occurred_at=occurred_at).statuses == ["late"] * 2
    assert counts(feed) == before


def test_the_time_that_a_client_notes_is_not_taken_for_when_it_happened(server, client):
    feed = client.create_bandit("feed", ["a"], attribution_window=WINDOW, silence="ignore")
    ids = feed.select_batch([None] * 3).ids
    server.advance(2 * WINDOW)
    call(server, "Update", bandit="feed", id=ids[0], occurred_at=server.clock(), stamped=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(time, "time", server.clock)
        buffer = feed.buffered()
        buffer.update(ids[1], 0)
        buffer.update(ids[2], 0, occurred_at=server.clock())
    buffer.flush()
    assert buffer.counts == {"applied": 1, "late": 1}
    assert counts(feed) == (2, 0, 0)
