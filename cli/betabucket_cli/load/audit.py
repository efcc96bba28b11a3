"""Compares the server's counts with the updates that it acknowledged, cell by cell."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from betabucket import BetabucketError, Client, NotFoundError
from betabucket_cli.load.measures import Cell, Tally

_DIFFERENCES_LISTED = 5


class Counts(NamedTuple):
    trials: int
    successes: float


_NOTHING = Counts(0, 0)


@dataclass(frozen=True)
class Audit:
    verdict: Literal["passed", "failed", "inconclusive"]
    summary: str
    acknowledged: Counts
    counted: Counts | None = None
    differences: tuple[str, ...] = ()


def audit(client: Client, bandit: str, tally: Tally) -> Audit:
    expected = {cell: Counts(n, tally.successes[cell]) for cell, n in tally.trials.items()}
    acknowledged = _total(expected)
    try:
        cells = client.bandit(bandit).posteriors()
    except NotFoundError:
        return Audit("failed", "the server has lost the whole bandit", acknowledged, _NOTHING)
    except BetabucketError as error:
        return Audit("inconclusive", f"the counts could not be read: {error}", acknowledged)
    counts = map(Counts, cells.trials.tolist(), cells.successes.tolist())
    found = dict(zip(zip(map(str, cells.buckets), cells.arms, strict=True), counts, strict=True))
    counted = _total(found)

    differing = [
        cell
        for cell in expected.keys() | found.keys()
        if _differs(expected.get(cell, _NOTHING), found.get(cell, _NOTHING), tally.unresolved > 0)
    ]
    if differing:
        summary = (
            f"counts differ in {len(differing):,} cells. Acknowledged: {_words(acknowledged)}. "
            f"On the server: {_words(counted)}"
        )
        differences = tuple(
            f"segment {cell[0]}, {cell[1]}: acknowledged {_words(expected.get(cell, _NOTHING))}; "
            f"on the server {_words(found.get(cell, _NOTHING))}"
            for cell in sorted(differing)[:_DIFFERENCES_LISTED]
        )
        return Audit("failed", summary, acknowledged, counted, differences)
    if tally.unresolved:
        summary = f"{tally.unresolved:,} updates never had an answer; raise --patience"
        return Audit("inconclusive", summary, acknowledged, counted)
    if not expected:
        return Audit("inconclusive", "no update was acknowledged", acknowledged, counted)
    summary = f"the server holds the {_words(counted)} acknowledged"
    return Audit("passed", summary, acknowledged, counted)


def _differs(expected: Counts, found: Counts, some_unanswered: bool) -> bool:
    """Updates that never had an answer can explain an excess, but not a loss."""
    lost = found.trials < expected.trials or found.successes < expected.successes
    return lost if some_unanswered else found != expected


def _total(cells: dict[Cell, Counts]) -> Counts:
    counts = cells.values()
    return Counts(sum(each.trials for each in counts), sum(each.successes for each in counts))


def _words(counts: Counts) -> str:
    return f"{counts.trials:,} trials and {counts.successes:,.0f} clicks"
