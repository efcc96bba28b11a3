"""Names and their numbers, against a dictionary."""

from contextlib import closing

import numpy as np

from betabucket_server.model.arrays import name_numbers, types
from betabucket_server.model.arrays import roster as rosters
from betabucket_server.model.arrays.roster import IDENTITY, Roster, RosterCopy, RosterGrowth

NAMES = [f"user-{number}" for number in range(500)]


def churn(roster, random):
    roster.remove(roster.known(random.choice(NAMES, 10).tolist()))
    roster.add(random.choice(NAMES, 20).tolist(), tag=random.integers(1, 2**62), sequence=0)


def test_names_keep_their_numbers_when_there_are_enough_to_shard(monkeypatch):
    monkeypatch.setattr(name_numbers, "UNSHARDED", 100)
    roster, random = Roster([], np.empty(0, IDENTITY)), np.random.default_rng(0)
    for _ in range(30):
        churn(roster, random)
        plain = {name: number for number, name in enumerate(roster.names) if name}
        assert dict(roster.numbers) == plain
        assert roster.find(NAMES).tolist() == [plain.get(name, -1) for name in NAMES]
    assert len(roster) == len(plain) > 100


def test_a_copy_is_of_the_moment_it_began_whatever_happens_meanwhile(monkeypatch):
    monkeypatch.setattr(types, "PIECE", 16)
    roster, random = Roster([], np.empty(0, IDENTITY)), np.random.default_rng(0)
    for _ in range(20):
        churn(roster, random)
    names, table = roster.names[: roster.count].tolist(), roster.table[: roster.count].tolist()
    with closing(RosterCopy(roster)) as under_way:
        pieces = []
        for piece in under_way.pieces():
            pieces.append(piece)
            churn(roster, random)
    assert [name for _, some, _ in pieces for name in some] == names
    assert [record for *_, some in pieces for record in some.tolist()] == table
    assert roster.names[: len(names)].tolist() != names


def test_a_roster_that_grows_over_many_additions_ends_as_one_that_grows_at_once(monkeypatch):
    monkeypatch.setattr(rosters, "PIECE", 4)
    gradual, plain = (Roster([], np.empty(0, IDENTITY)) for _ in range(2))
    growth, moving = RosterGrowth(gradual), 0
    for step in range(240):
        growth.make_room(2)
        moving += bool(gradual.watchers)
        for roster in (gradual, plain):
            roster.add(NAMES[2 * step : 2 * step + 2], tag=step + 1, sequence=step)
            roster.remove(roster.known([NAMES[step // 2]]))
    assert moving > 20
    assert gradual.names[: plain.count].tolist() == plain.names[: plain.count].tolist()
    assert gradual.table[: plain.count].tolist() == plain.table[: plain.count].tolist()
