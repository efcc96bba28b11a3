import threading

import duckdb
import polars
import pytest

from betabucket import Features, Hashed
from betabucket_server.service.decision_log import log as logs
from betabucket_server.service.decision_log.folder import Owner
from betabucket_server.service.decision_log.log import DecisionLog
from tests.replicas import eventually
from tests.servers import START, LocalServer
from tests.service.calls import call

pytestmark = pytest.mark.one_client
DAY = 86_400
AWKWARD = 'it\'s "so"\n\0 é,\\'


class Log(DecisionLog):
    def __init__(self, path):
        super().__init__(path, retention=2 * DAY, interval=3600)
        self.path = path

    def rows(self, table, columns, where="true"):
        self.flush()
        if not (files := [str(file) for file in (self.path / table).rglob("*.parquet")]):
            return []
        source = f"read_parquet({[file.replace('[', '[[]') for file in files]})"
        return duckdb.execute(f"SELECT {columns} FROM {source} WHERE {where}").fetchall()

    def by_id(self, columns, table="decisions"):
        rows = self.rows(table, f"id, {columns}")
        assert len({row[0] for row in rows}) == len(rows)
        return {row[0]: row[1:] for row in rows}


@pytest.fixture
def log(tmp_path):
    return Log(tmp_path / "the [log]")


@pytest.fixture
def server(tmp_path, log):
    with LocalServer(tmp_path / "data", decision_log=log) as running:
        yield running


def test_a_decision_is_logged_with_all_that_it_was_asked(client, log):
    feed = client.create_bandit("feed", ["a", "b", "c"], attribution_window=60)
    one = feed.select(AWKWARD, exclude=["c"])
    many = feed.select_batch(["x", None], candidates=[["a"], []])
    shared = feed.select_batch(["x"], candidates=["b"])
    pinned = feed.assign("x", "c", probability=0.25)
    assert one.probability is None
    assert log.by_id(
        "arm, round(probability, 3), source, segment, candidates, excluded, eligible"
    ) == {
        one.id: (one.arm, 0.5, "bandit", AWKWARD, None, ["c"], 2),
        many.ids[0]: ("a", 1, "bandit", "x", ["a"], None, 1),
        many.ids[1]: (None, 1, "bandit", "default", [], None, 0),
        shared.ids[0]: ("b", 1, "bandit", "x", ["b"], None, 1),
        pinned.id: ("c", 0.25, "assigned", "x", None, None, None),
    }
    terms = "DISTINCT epoch(time), epoch(window_ends_at), silence_fails, bandit, day::VARCHAR"
    assert log.rows("decisions", terms) == [(START, START + 60, True, "feed", "2027-01-15")]


def test_a_context_is_logged_alike_in_whatever_order_it_came(server, client, log):
    rich = client.create_bandit("rich", ["a"], Features(["f", "g"], numbers=["m", "n"]))
    columns = [{"name": name, "values": [name]} for name in "fg"]
    columns += [{"name": name, "numbers": [ord(name)]} for name in "mn"]
    for order in (columns, columns[::-1]):
        call(server, "SelectBatch", bandit=rich.name, contexts={"features": order})
    logged = log.rows("decisions", "DISTINCT features, numbers")
    assert logged == [({"f": "f", "g": "g"}, {"m": ord("m"), "n": ord("n")})]


def test_every_kind_of_context_reads_as_one_private_table(client, log):
    hashed = client.create_bandit("hashed", ["a"], Hashed(["f"], 8), exploration_ratio=0)
    rich = client.create_bandit("rich", ["a", "b"], Features(["f"], numbers=["n"]))
    control, page = hashed.select({"f": AWKWARD}), rich.select_top({"f": "x", "n": 1.5}, 2)
    context = None, {"f": "x"}, {"n": 1.5}
    assert log.by_id("arm, probability, source, position, hash_bucket, features, numbers") == {
        control.id: (None, 1, "control", None, control.bucket, {"f": AWKWARD}, None),
        page.ids[0]: (page.arms[0], None, "bandit", 1, *context),
        page.ids[1]: (page.arms[1], None, "bandit", 2, *context),
        page.page_id: (None, None, "bandit", 0, *context),
    }
    (plain := log.path.with_name("plain")).symlink_to(log.path)
    table = polars.read_parquet(plain / "decisions")
    assert sorted(table["bandit"]) == ["hashed", "rich", "rich", "rich"]
    assert not any(path.stat().st_mode & 0o077 for path in [log.path, *log.path.rglob("*")])


def test_each_change_of_an_outcome_is_logged_once_in_the_day_of_its_decision(server, client, log):
    feed = client.create_bandit("feed", ["a"])
    bought, bot = feed.select_batch([None] * 2).ids
    server.advance(DAY - 3600)
    for total, at in [(20, 1), (20, 1), (5, 3), (50, 2)]:
        feed.update(bought, 0.5, value=total, occurred_at=START + at)
    feed.update_batch([bot, "x" * 40], 1)
    feed.retract([bot, bot])
    server.restart()
    changes = sorted(log.rows("outcomes", "sequence, id, reward, value, retracted"))
    assert [change[1:] for change in changes] == [
        (bought, 0.5, 20, False),
        (bought, 0.5, 5, False),
        (bot, 1, None, False),
        (bot, None, None, True),
    ]
    assert log.rows("outcomes", "DISTINCT day") == log.rows("decisions", "DISTINCT day")


def test_a_withdrawal_names_its_decisions_but_none_that_a_unit_keeps(server, client, log):
    feed = client.create_bandit("feed", ["a", "b"], sticky_for=60)
    request = {"bandit": "feed", "contexts": {"rows": 3}, "units": ["u", "", "u"]}
    ids = call(server, "SelectBatch", request_id="lost", **request).decisions.ids
    call(server, "Withdraw", bandit="feed", withdrawals=[{"request_id": "lost"}])
    assert feed.select(unit="u").id == ids[0]
    assert log.by_id("round(probability, 3), request_id, request_row") == {
        ids[0]: (0.5, None, None),
        ids[1]: (0.5, "lost", 1),
    }
    assert log.rows("withdrawals", "request_id, request_row") == [("lost", None)]


def prefetch(server, segments):
    contexts = {"rows": len(segments), "segments": segments}
    return call(server, "Prefetch", bandit="feed", contexts=contexts, max_age=1).decisions.ids[:]


def test_a_prefetched_decision_is_logged_once_it_is_served(server, client, log):
    client.create_bandit("feed", ["a"])
    ids = prefetch(server, ["x", "y", "z"]) + prefetch(server, ["w"])
    for _ in range(2):
        call(server, "ReportServed", bandit="feed", ids=[ids[3], ids[1], "", ids[0][:-4] + "AAAA"])
    assert log.by_id("segment") == {ids[1]: ("y",), ids[3]: ("w",)}
    server.advance(100)
    prefetch(server, ["x"])
    call(server, "ReportServed", bandit="feed", ids=[ids[0]])
    assert log.rows("dropped", "kind, rows") == [("decisions", 1)]


def test_replicas_log_each_row_once_and_all_erase(replica, valkey_url, tmp_path):
    logs = Log(tmp_path / "first"), Log(tmp_path / "second")
    first, second = (replica(valkey_url, decision_log=log) for log in logs)
    feed = first.client.create_bandit("feed", ["a"])
    served, _ = prefetch(first, ["x", "x"])
    call(second, "ReportServed", bandit="feed", ids=[served])
    second.client.bandit("feed").update(served, 1)
    feed.posteriors()
    assert [list(log.by_id("arm")) for log in logs] == [[served], []]
    assert [log.rows("outcomes", "id") for log in logs] == [[], [(served,)]]
    first.client.delete_bandit("feed")
    eventually(
        lambda: not any(log.rows("decisions", "id") + log.rows("outcomes", "id") for log in logs)
    )


def test_what_is_forgotten_deleted_or_old_is_erased(server, client, log):
    feed, other = (client.create_bandit(name, ["a"]) for name in ("feed", "other"))
    feed.select_batch([AWKWARD, "stays"])
    log.flush()
    other.select(AWKWARD), feed.select(AWKWARD)
    feed.forget_segments([AWKWARD])
    assert sorted(log.rows("decisions", "bandit, segment")) == [
        ("feed", "stays"),
        ("other", AWKWARD),
    ]
    client.delete_bandit("feed")
    server.advance(DAY)
    client.create_bandit("feed", ["a"]).select("anew")
    assert sorted(log.rows("decisions", "bandit, segment")) == [
        ("feed", "anew"),
        ("other", AWKWARD),
    ]
    server.advance(2 * DAY)
    assert log.rows("decisions", "segment") == [("anew",)]


def test_a_disk_that_hangs_or_fails_delays_no_select_and_leaves_a_count(client, log, monkeypatch):
    feed = client.create_bandit("feed", ["a"])
    began, freed = threading.Event(), threading.Event()

    def hang_then_fail(*_):
        began.set()
        freed.wait(60)
        raise OSError("No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(logs, "QUEUE_BYTES", 10_000)
        patch.setattr(type(log.folder), "_made", hang_then_fail)
        feed.select_batch([None] * 7)
        (writing := threading.Thread(target=log.flush)).start()
        assert began.wait(60)
        kept, _ = feed.select(), feed.select_batch([None] * 1000)
        assert log.dropped == 1000
        freed.set()
        writing.join()
    assert log.rows("dropped", "kind, rows") == [("decisions", 1007)]
    assert list(log.by_id("arm")) == [kept.id]


def test_a_crash_of_duckdb_loses_nothing(client, log):
    feed = client.create_bandit("feed", ["a"])
    before = feed.select().id
    log.flush()
    log.folder._writer._child.kill()
    after = feed.select().id
    assert set(log.by_id("arm")) == {before, after}


def test_erasing_a_namesake_during_a_write_loses_nothing(client, log, monkeypatch):
    made = client.create_bandit("feed", ["a"]).select()
    run = log.folder._writer.run

    def run_during_an_erasure(*query):
        log.folder.erase_bandit(Owner("feed", "an earlier life"))
        return run(*query)

    monkeypatch.setattr(log.folder._writer, "run", run_during_an_erasure)
    assert list(log.by_id("arm")) == [made.id]


def test_a_server_starts_while_another_erases(log):
    with log.folder._exclusively():
        (starting := threading.Thread(target=Log, args=[log.path])).start()
        starting.join(60)
        assert not starting.is_alive()
