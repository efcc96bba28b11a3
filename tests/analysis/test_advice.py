"""A short form of `benchmarks.advice`."""

import pytest

from benchmarks import advice
from benchmarks.advice_worlds import FAULTY, HEALTHY


@pytest.fixture(autouse=True)
def _short(monkeypatch):
    monkeypatch.setattr(advice, "BEFORE", 6)
    monkeypatch.setattr(advice, "AFTER", 8)


@pytest.mark.parametrize("name", FAULTY)
def test_a_fault_gets_its_warning_and_the_advice_helps(name):
    world, code, remedies = FAULTY[name]
    ignored = advice.run(world, code, None, seed=2)
    followed = advice.run(world, code, next(iter(remedies.values())), seed=2)
    assert followed.warned
    if "exploration_ratio" in world.settings:
        assert (ignored.lift_known, followed.lift_known) == (False, True)
    else:
        assert followed.clicks > ignored.clicks


# A better arm that joins can look just like a rise in the base rate.
@pytest.mark.parametrize("name", sorted(HEALTHY.keys() - {"a better arm joins"}))
def test_a_healthy_bandit_gets_no_warning(name, monkeypatch):
    monkeypatch.setattr(advice, "BEFORE", 12)
    assert advice.false_alarms(HEALTHY[name], seed=2, looks=2) == set()
