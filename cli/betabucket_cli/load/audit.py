"""Compares the server's counts with the updates that it acknowledged, cell by cell."""

from collections import Counter
from dataclasses import dataclass
from typing import Literal

from betabucket import BetabucketError, Client, NotFoundError
from betabucket_cli.load.measures import NO_SEGMENT, Cell, Tally

_DIFFERENCES_LISTED = 5


@dataclass(frozen=True)
class Counts:
    trials: int = 0
    successes: float = 0

    def __str__(self) -> str:
        return f"{self.trials:,} trials and {self.successes:,.0f} clicks"


@dataclass(frozen=True)
class Audit:
    verdict: Literal["passed", "failed", "inconclusive"]
    summary: str
    acknowledged: Counts
    counted: Counts | None = None
    differences: tuple[str, ...] = ()


def _in_words(cell: Cell) -> str:
    segment, arm = cell
    return arm if segment == NO_SEGMENT else f"segment {segment}, {arm}"


def audit(client: Client, bandit: str, tally: Tally) -> Audit:
    acknowledged = Counts(tally.trials.total(), tally.successes.total())
    try:
        cells = client.bandit(bandit).posteriors()
    except NotFoundError:
        return Audit("failed", "the server has lost the whole bandit", acknowledged, Counts())
    except BetabucketError as error:
        return Audit("inconclusive", f"the counts could not be read: {error}", acknowledged)
    names = [
        (str(at or NO_SEGMENT), arm) for at, arm in zip(cells.buckets, cells.arms, strict=True)
    ]
    trials = Counter(dict(zip(names, cells.trials.tolist(), strict=True)))
    successes = Counter(dict(zip(names, cells.successes.tolist(), strict=True)))
    counted = Counts(trials.total(), successes.total())

    # A difference of Counters has only the cells in which the first is the greater.
    differing = {*(tally.trials - trials), *(tally.successes - successes)}
    if not tally.unresolved:  # Updates that never had an answer can explain an excess, not a loss.
        differing |= {*(trials - tally.trials), *(successes - tally.successes)}
    if differing:
        totals = f"Acknowledged: {acknowledged}. On the server: {counted}"
        summary = f"counts differ in {len(differing):,} cells. {totals}"
        differences = tuple(
            f"{_in_words(cell)}: "
            f"acknowledged {Counts(tally.trials[cell], tally.successes[cell])}; "
            f"on the server {Counts(trials[cell], successes[cell])}"
            for cell in sorted(differing)[:_DIFFERENCES_LISTED]
        )
        return Audit("failed", summary, acknowledged, counted, differences)
    if tally.unresolved:
        summary = f"{tally.unresolved:,} updates never had an answer; raise --patience"
        return Audit("inconclusive", summary, acknowledged, counted)
    if not acknowledged.trials:
        return Audit("inconclusive", "no update was acknowledged", acknowledged, counted)
    return Audit("passed", f"the server holds the {counted} acknowledged", acknowledged, counted)
