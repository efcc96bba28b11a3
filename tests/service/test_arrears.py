"""Nobody can tell that the end of a fold was put off, even if it fails."""

import numpy as np
import pytest

from betabucket_server.journal.contract import Diverged
from betabucket_server.model.format import codec, events
from betabucket_server.model.state.counts import cells
from betabucket_server.service.columns import Contexts
from betabucket_server.service.deciding import selecting
from betabucket_server.service.deciding.batch import Batch
from betabucket_server.service.journaling.arrears import after_reply
from betabucket_server.service.learning import updating
from tests.service.calls import counts, withdraw

pytestmark = pytest.mark.one_client


@pytest.mark.parametrize("next_use", ["select", "update", "read", "snapshot", "withdraw"])
def test_exposures_whose_fold_is_put_off_are_seen_by_whatever_comes_next(
    server, client, monkeypatch, next_use
):
    feed = client.create_bandit("feed", ["a"], attribution_window=60)
    monkeypatch.setattr(after_reply, "owed", [])  # as if its thread never got round to them
    live = server.live("feed")
    batch = Batch(Contexts(3), request_id="r")
    ids = [row.tobytes().decode() for row in selecting.select(live, batch).selection.ids]
    assert after_reply.owed
    expected = (3, 0, 0)
    if next_use == "select":
        feed.select()
        expected = (4, 0, 0)
    elif next_use == "update":
        feed.update(ids[0], 1)
        updating.update(live, ids[1:2], np.ones(1))  # which leaves work undone in its turn
        expected = (3, 2, 0)
    elif next_use == "read":
        assert server.state("feed").arms.table["pending"][0] == 3
    elif next_use == "snapshot":
        live.save_snapshot()
        server.restart()
    else:
        withdraw(server, feed, "r", [0])
        expected = (2, 0, 0)
    server.advance(70)
    assert counts(feed) == expected


@pytest.fixture
def fail_once(monkeypatch):
    """Call it to have the next credit to the cells fail, with this thread's folds put off."""
    credit = cells.credit

    def fail(*_):
        monkeypatch.setattr(cells, "credit", credit)
        raise MemoryError

    monkeypatch.setattr(after_reply, "owed", [])
    return lambda: monkeypatch.setattr(cells, "credit", fail)


@pytest.mark.parametrize("finder", ["its own thread", "a reader", "a writer", "a snapshot"])
def test_a_failure_is_logged_and_loses_nothing_and_others_are_told_to_retry(
    server, client, fail_once, caplog, finder
):
    feed = client.create_bandit("feed", ["a"])
    ids, live = feed.select_batch([None] * 3).ids, server.live("feed")
    fail_once()
    updating.update(live, ids, np.ones(3))
    uses = {
        "a reader": live.describe,
        "a writer": lambda: live.commit(events.Tick(live.now())),
        "a snapshot": live.save_snapshot,
    }
    if finder == "its own thread":
        after_reply.settle()
    for use in (uses.get(finder, live.describe), *uses.values()):
        with pytest.raises(Diverged):
            use()
    assert counts(feed) == (3, 3, 0)
    assert caplog.text.count("folding entry") == 1


def test_a_failure_within_a_group_commit_stores_no_write_twice(server, client, fail_once):
    feed = client.create_bandit("feed", ["a"])
    ids, live = feed.select_batch([None] * 2).ids, server.live("feed")
    before = live.progress.position.sequence
    reports = [
        events.Reported(live.now(), updating.padded_ids(live, [id]), np.ones(1), np.zeros(1))
        for id in ids
    ]
    fail_once()
    with pytest.raises(Diverged):
        live._append([(event, codec.encode(event, 1), None) for event in reports])
    assert counts(feed) == (2, 2, 0)
    assert server.live("feed").progress.position.sequence == before + 2
