"""Random histories, in which the service must agree with `plain_model` after every step.

BETABUCKET_HISTORIES=1000 runs it long.
"""

import os
from collections import Counter
from functools import partial

import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from betabucket import Client, ConflictError, Prior
from betabucket_server.model.state.decisions.outcomes import KEY_LIFETIME, WITHDRAWAL_TIME
from tests.servers import START
from tests.service.calls import arms_by_name, call, select_as, withdraw
from tests.service.plain_model import Model

HISTORIES = int(os.environ.get("BETABUCKET_HISTORIES", 12))
# Longer than any window, horizon and forget_after below, together.
SURELY_FORGOTTEN = 1000

ARM = st.sampled_from("abcde")
ARMS = st.lists(ARM, max_size=4)
SEGMENT = st.sampled_from("xyz")
SEGMENTS = st.lists(SEGMENT, min_size=1, max_size=6)
UNIT = st.sampled_from(["ann", "bob", "eve", ""])
PRIOR = st.sampled_from([Prior(1, 1), Prior(0.5, 30), Prior(7, 2)])
SECONDS = st.sampled_from([0, 0.25, 0.5, 1, 2, 5, 10, 29.5, 30, 61, 2000])
REWARD = st.sampled_from([0, 1, 0.1, 0.3, 0.7])
VALUE = st.sampled_from([120, 0, 19.5, 4000])
SETTINGS = {
    "goal": st.sampled_from(["value", "rate"]),
    "prior": PRIOR,
    "update_horizon": st.sampled_from([300, 30, 2]),
    "attribution_window": st.sampled_from([None, 1, 10, 30]),
    "silence": st.sampled_from(["failure", "ignore"]),
    "half_life": st.sampled_from([None, 0.5, 20]),
    "max_arm_share": st.sampled_from([1, 0.4]),
    "exploration_ratio": st.sampled_from([1, 0.7]),
    "graduate_after": st.sampled_from([None, 20, 4]),
    "max_arm_age": st.sampled_from([None, None, 40]),
    "forget_after": st.sampled_from([None, 5, 100]),
    "sticky_for": st.sampled_from([100, None, 8]),
    "position_weights": st.sampled_from([(1, 0.25), (0.5, 2, 0.125), "equal"]),
}


class Histories(RuleBasedStateMachine):
    def __init__(self, server):
        super().__init__()
        server.clock.time = START
        self.server, self.model = server, Model(START)
        self.client = Client(server.address, timeout=30)
        self.requests, self.keys, self.changes = [], {}, []
        self.cursor, self.graduates = None, []
        self.totals = []  # every row that has had a value, to be sent again

    @initialize(chosen=st.fixed_dictionaries(SETTINGS))
    def create(self, chosen):
        self.bandit = self.client.create_bandit("feed", ["a", "b", "c"], **chosen)
        self.model.configure(**chosen)
        self.model.add_arms("abc")

    def teardown(self):
        for name in self.client.list_bandits():
            self.client.delete_bandit(name)
        self.client.close()

    @rule(segments=SEGMENTS, candidates=st.none() | ARMS, exclude=ARMS, top=st.integers(0, 3))
    def select(self, segments, candidates, exclude, top):
        if candidates is not None and self.model.settings.forget_after is None:
            candidates = [name for name in candidates if name in self.model.arms]
        options = {"candidates": candidates, "exclude": exclude[:1]}
        if top:
            pages = self.bandit.select_top_batch(segments, top, **options)
            rows = [[(each.id, each.arm) for each in page.decisions] for page in pages]
            rows = [[*row, (id, None)] for row, id in zip(rows, pages.page_ids, strict=True)]
        else:
            pages = self.bandit.select_batch(segments, **options)
            rows = [[(each.id, each.arm)] for each in pages]
        self.issue(segments, rows, pages.explored, top or 1, **options)

    @rule(segments=SEGMENTS)
    def select_with_a_request_id(self, segments):
        request_id = f"request-{len(self.requests)}"
        reply = select_as(self.server, self.bandit, request_id, segments)
        rows = [[(id, arm or None)] for id, arm in zip(reply.ids, reply.arms, strict=True)]
        explored = [row not in reply.control_rows for row in range(len(rows))]
        decisions = self.issue(segments, rows, explored, 1, None, [])
        self.requests.append((request_id, self.model.now, dict(enumerate(decisions))))

    @precondition(lambda self: self.model.settings.sticky_for)
    @rule(visits=st.lists(st.tuples(SEGMENT, UNIT), min_size=1, max_size=5), exclude=ARMS)
    def visit(self, visits, exclude):
        """Units that return are answered first; then one row for each of the rest; and so on."""
        model, (segments, units), exclude = self.model, zip(*visits, strict=True), exclude[:1]
        request_id, written = f"request-{len(self.requests)}", {}
        options = {"units": units, "exclude": {"names": exclude}}
        reply = select_as(self.server, self.bandit, request_id, segments, **options)
        self.requests.append((request_id, model.now, written))
        waiting = list(range(len(visits)))
        while waiting:
            active = {name for name, arm in model.arms.items() if arm.state == "active"}
            held = {row: model.held_by(units[row], active - set(exclude)) for row in waiting}
            firsts = {units[row] or row: row for row in reversed(waiting) if not held[row]}
            new = sorted(firsts.values())
            rows = [[(reply.ids[row], reply.arms[row] or None)] for row in new]
            explored = [row not in reply.control_rows for row in new]
            assert not {reply.ids[row] for row in new} & {each.id for each in model.decisions}
            issued = self.issue([segments[row] for row in new], rows, explored, 1, None, exclude)
            for row, decision, is_explored in zip(new, issued, explored, strict=True):
                written[row] = decision
                if units[row] and (decision.arm or not is_explored):
                    model.units[units[row]] = decision
            returns = {row: decision for row, decision in held.items() if decision}
            claimed = {
                row: decision
                for row, decision in returns.items()
                if not decision.shown or model.now < decision.time + WITHDRAWAL_TIME
            }
            written |= claimed
            for row, decision in returns.items():
                assert reply.ids[row] == decision.id
                assert reply.arms[row] == (decision.arm.name if decision.arm else "")
                assert (reply.segments or segments)[row] == decision.segment.name
            for decision in claimed.values():
                model.deliver(decision)
            model.graduate()
            waiting = [row for row in waiting if row not in new and row not in returns]

    @rule(segment=SEGMENT, name=ARM)
    def assign(self, segment, name):
        if name in self.model.arms and self.model.arms[name].left_at is None:
            self.model.issue(self.bandit.assign(segment, name).id, segment, name)
            self.model.graduate()

    @precondition(lambda self: self.model.decisions)
    @rule(backs=st.lists(st.integers(0, 25), min_size=1, max_size=5))
    def retract(self, backs):
        decisions = [self.model.decisions[-1 - back % len(self.model.decisions)] for back in backs]
        reply = self.bandit.retract([each.id for each in decisions])
        assert reply.statuses == [self.model.retract(each) for each in decisions]

    def issue(self, segments, rows, explored, top, candidates, exclude):
        model = self.model
        room = Counter(
            {
                name: model.room(arm)
                for name, arm in model.arms.items()
                if arm.state == "active" and name not in exclude
                if candidates is None or name in candidates
            }
        )
        decisions = []
        for segment, row, is_explored in zip(segments, rows, explored, strict=True):
            chosen = [arm for _, arm in row if arm]
            assert is_explored or model.settings.exploration_ratio < 1
            assert len(set(chosen)) == len(chosen) == min(top, len(+room)) * is_explored
            assert set(chosen) <= set(+room)
            room.subtract(chosen)
            decisions += [
                model.issue(id, segment, arm, place * (len(row) > 1))
                for place, (id, arm) in enumerate(row, 1)
            ]
        model.graduate()
        return decisions

    @precondition(lambda self: self.requests)
    @rule(back=st.integers(0, 2), rows=st.lists(st.integers(0, 5), max_size=2))
    def withdraw(self, back, rows):
        request_id, time, decisions = self.requests[-1 - back % len(self.requests)]
        if self.model.now <= time + 60:
            withdraw(self.server, self.bandit, request_id, rows)
            for row in list(decisions):
                if row in rows or not rows:
                    self.model.withdraw(decisions.pop(row))

    @precondition(lambda self: self.model.decisions)
    @rule(reports=st.lists(st.tuples(st.integers(0, 25), REWARD, st.none() | SECONDS), min_size=1))
    def update(self, reports):
        issued, rows = self.model.decisions, []
        for back, reward, delay in reports:
            decision = issued[-1 - back % len(issued)]
            rows.append((decision, reward, None if delay is None else decision.time + delay))
        decisions, rewards, times = zip(*rows, strict=True)
        reply = self.bandit.update_batch([d.id for d in decisions], rewards, occurred_at=times)
        assert reply.statuses == [self.model.update(*row) for row in rows]
        self.model.graduate()

    @precondition(lambda self: self.model.decisions)
    @rule(
        reports=st.lists(st.tuples(st.integers(0, 3), REWARD, SECONDS, VALUE), min_size=1),
        retried=st.lists(st.integers(0, 25), max_size=4),
    )
    def update_totals(self, reports, retried):
        issued, first = self.model.decisions, len(self.totals)
        for back, reward, delay, value in reports:
            decision = issued[-1 - back % len(issued)]
            self.totals.append((decision, reward, decision.time + delay, value if reward else 0))
        rows = self.totals[first:] + [self.totals[each % len(self.totals)] for each in retried]
        decisions, rewards, times, values = zip(*rows, strict=True)
        ids = [each.id for each in decisions]
        reply = self.bandit.update_batch(ids, rewards, values=values, occurred_at=times)
        assert reply.statuses == [self.model.update_total(*row) for row in rows]
        self.model.graduate()

    @rule(
        key=st.integers(0, 3),
        cell=st.tuples(SEGMENT, ARM),
        trials=st.integers(0, 9),
        rate=REWARD,
        value=st.none() | VALUE,
    )
    def record(self, key, cell, trials, rate, value):
        row = self.keys.get(key, (*cell, trials, trials * rate, value if trials * rate else None))
        if row[1] in self.model.arms:
            added = self.send_record(row, key=str(key), keep_key=True)
            assert added == (key not in self.model.records)
            if added:
                self.keys[key] = row
                self.model.record(key, *row)

    @precondition(lambda self: self.keys)
    @rule(which=st.integers(0, 3))
    def undo(self, which):
        key = list(self.keys)[which % len(self.keys)]
        assert self.send_record(self.keys[key], key=str(key), undo=True) == self.model.undo(key)

    def send_record(self, row, **options):
        *columns, values = ([each] for each in row)
        squares = [(values[0] or 0) ** 2]
        return self.bandit.record(*columns, values=values, value_squares=squares, **options)

    @rule(old=ARM, new=ARM)
    def rename_arm(self, old, new):
        if old in self.model.arms and new not in self.model.arms:
            self.change("RenameArm", old=old, new=new)
            self.bandit.rename_arm(old, new)
            self.model.rename(old, new)
        elif old in self.model.arms and new != old:
            with pytest.raises(ConflictError):
                self.bandit.rename_arm(old, new)

    @rule(name=ARM)
    def reset_arm(self, name):
        if was := self.model.arms.get(name):
            self.change("ResetArms", names=[name])
            self.model.reset(name)
            if was in self.graduates:
                self.graduates.append(self.model.arms[name])

    @rule(name=ARM)
    def reopen_arm(self, name):
        if arm := self.model.arms.get(name):
            self.change("ReopenArms", names=[name])
            self.model.reopen(name)
            self.graduates = [each for each in self.graduates if each is not arm]

    def change(self, method, **fields):
        fields |= {"bandit": "feed", "key": f"change-{len(self.changes)}"}
        self.changes.append(partial(call, self.server, method, **fields))
        self.changes[-1]()

    @precondition(lambda self: self.changes)
    @rule(back=st.integers(0, 3))
    def retry_a_change(self, back):
        if self.model.now < START + KEY_LIFETIME:
            self.changes[-1 - back % len(self.changes)]()

    @rule(names=ARMS, prior=st.none() | PRIOR)
    def add_arms(self, names, prior):
        self.bandit.add_arms(names, prior=prior)
        self.model.add_arms(names, prior)

    @rule(name=ARM, state=st.sampled_from(["paused", "active", "retired"]))
    def move_arm(self, name, state):
        bandit, arm = self.bandit, self.model.arms.get(name)
        moves = {"paused": bandit.pause_arms, "active": bandit.resume_arms}
        if arm and state == "active" and arm.left_at:
            with pytest.raises(ConflictError):
                bandit.resume_arms([name])
        elif arm:
            moves.get(state, bandit.retire_arms)([name])
            self.model.move(name, state)
            self.model.graduate()

    @rule(name=ARM | SEGMENT)
    def forget(self, name):
        self.bandit.forget_arms([name])
        self.bandit.forget_segments([name])
        self.model.arms.pop(name, None)
        self.model.segments.pop(name, None)

    @rule(change=st.one_of(st.fixed_dictionaries({key: SETTINGS[key]}) for key in SETTINGS))
    def configure(self, change):
        self.bandit.configure(**change)
        self.model.configure(**change)
        self.wait(0)

    @rule(seconds=SECONDS)
    def wait(self, seconds):
        self.server.advance(seconds)
        self.model.advance(seconds)
        self.follow_forgetting()

    @rule()
    def snapshot(self):
        self.server.live("feed").save_snapshot()

    @rule(seconds=SECONDS, snapshot=st.booleans())
    def restart(self, seconds, snapshot):
        if snapshot:
            self.snapshot()
        self.client.close()
        self.server.restart(after=seconds)
        self.client = Client(self.server.address, timeout=30)
        self.bandit = self.client.bandit("feed")
        self.model.advance(seconds)
        self.follow_forgetting()
        info = self.bandit.info()
        assert (info.prior, info.settings) == (self.model.prior, self.model.settings)

    def follow_forgetting(self):
        """The design bounds when `forget_after` strikes, and leaves the moment to the server."""
        model, state = self.model, self.server.state("feed")
        gone = [(model.arms, state.arms, a, a.left_at) for a in model.arms.values() if a.left_at]
        idle = [(model.segments, state.segments, s, s.used_at) for s in model.segments.values()]
        for things, roster, thing, last_used in gone + idle:
            if thing.name not in roster.numbers:
                assert model.may_forget(thing, last_used)
                del things[thing.name]
            elif model.settings.forget_after and model.decay:
                start, end, _ = model.decay[-1]
                assert end - max(start, last_used) < SURELY_FORGOTTEN

    @invariant()
    def counts_agree(self):
        cells = self.model.cells()
        listed, values = self.bandit.posteriors(), self.model.values()
        found = {row[:2]: row[2:] for row in listed}
        sums = zip(listed.valued, listed.values, listed.value_squares, strict=True)
        assert list(sums) == [pytest.approx(tuple(values[key]), abs=1e-6) for key in found]
        assert found == {key: pytest.approx(values, abs=1e-9) for key, values in cells.items()}

        arms = arms_by_name(self.bandit)
        assert arms.keys() == self.model.arms.keys()
        for name, arm in arms.items():
            expected = vars(self.model.arms[name]).copy()
            del expected["reopened"]
            assert {field: getattr(arm, field) for field in expected} == expected
            own = [values for key, values in cells.items() if key[1] == name]
            sums = [sum(values[column] for values in own) for column in (2, 3, 4)]
            assert [arm.trials, arm.successes, arm.pending] == pytest.approx(sums, abs=1e-9)
            assert arm.successes <= arm.trials

    @invariant()
    def each_graduate_is_fed_once(self):
        page = self.bandit.graduates(self.cursor)
        graduated = [arm for arm in self.model.arms.values() if arm.state == "graduated"]
        new = [arm for arm in graduated if arm not in self.graduates]
        assert sorted(arm.name for arm in page.arms) == sorted(arm.name for arm in new)
        self.cursor, self.graduates = page.cursor, self.graduates + new


def test_the_service_agrees_with_a_plain_model(server):
    run_state_machine_as_test(
        lambda: Histories(server),
        settings=settings(
            max_examples=HISTORIES,
            stateful_step_count=40,
            derandomize=True,
            deadline=None,
            database=None,
            phases=[Phase.generate],  # Shrinking a history through a real server takes minutes.
            suppress_health_check=list(HealthCheck),
        ),
    )
