from betabucket._prefetching.shelf import Shelf
from betabucket._prefetching.shifts import Shifts


def test_a_shift_is_told_from_luck_across_refills():
    shifts, shelves = Shifts(), [Shelf(now=0) for _ in range(4)]

    def has_shifted_after(*requests):
        for shelf, count in zip(shelves, requests, strict=True):
            shelf.asked += count
        found = shifts.has_shifted(shelves)
        for shelf in shelves:
            shelf.judge_demand(now=0, period=30)
        return found

    assert not has_shifted_after(100, 100, 100, 100)
    assert not has_shifted_after(80, 55, 70, 60)
    assert [has_shifted_after(6, 0, 0, 0) for _ in range(3)] == [False, False, True]
