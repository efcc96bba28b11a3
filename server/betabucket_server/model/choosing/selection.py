"""What a select gives: its picks, made into decisions with ids."""

from dataclasses import dataclass

import numpy as np

from betabucket_server.model.arrays.compiler import kernel
from betabucket_server.model.arrays.types import NO_INTS, Bytes, Codes, Flags, Ints, Records
from betabucket_server.model.choosing.picks import ARM, LISTED, OVER_CAP
from betabucket_server.model.choosing.probability.probabilities import Probabilities
from betabucket_server.model.format import events
from betabucket_server.model.format.decisions import DECISION, GROUPS, NONE
from betabucket_server.model.settings import Settings


@dataclass(slots=True)
class Selection:
    """The decisions row by row, then, for lists, a page for each row."""

    decisions: Records
    ids: Bytes
    over_cap_count: int
    unbacked_count: int  # of decisions whose ids are void, and which have no bucket
    unshown_count: int  # of decisions for arms that the fold has never seen shown
    picks: Ints
    lengths: Ints | None  # of the lists
    tallies: Ints  # by row; empty if there is no control group
    arm_names: Records  # by number, as they were when it began
    as_of: int
    reserved: bool  # whether `Selector.release` is owed
    codes: Codes | None  # by row
    places: Ints  # of the lists' arms, from 1
    placements: Codes | None  # where the ids have them
    probabilities: Probabilities | None
    settings: Settings  # as they were when it began

    @property
    def count(self) -> int:
        """How many decisions there are, without the pages."""
        return len(self.decisions) - (0 if self.lengths is None else len(self.lengths))

    def arms(self) -> list[str]:
        names: list[str] = self.arm_names.take(self.decisions["arm"][: self.count]).tolist()
        return names

    def control_rows(self) -> Ints:
        return (self.tallies >= GROUPS).nonzero()[0] if len(self.tallies) else NO_INTS

    def unbacked(self) -> Ints:
        return (self.decisions["bucket"] == NONE).nonzero()[0] if self.unbacked_count else NO_INTS

    def void(self, which: Flags) -> None:
        """Have decisions served that get no ids, and count for nothing."""
        self.decisions["bucket"][which], self.decisions["tag"][which] = NONE, 0
        self.unbacked_count = int(np.count_nonzero(self.decisions["bucket"] == NONE))

    def over_cap(self) -> Ints:
        """The indexes of the decisions that broke the cap."""
        return self._by_decision(OVER_CAP).nonzero()[0] if self.over_cap_count else NO_INTS

    def _by_decision(self, field: int) -> Ints:
        values: Ints = self.picks[field]
        if self.lengths is None or not len(self.lengths):
            return values
        places = values.reshape(len(self.lengths), -1)
        filled: Ints = places[np.arange(places.shape[1]) < self.lengths[:, None]]
        return filled

    def shown(self, request_id: str) -> events.Shown:
        """The event that counts it as issued. It needs at least one row."""
        decisions = self.decisions
        serial, time, revision, *_ = decisions.item(0)
        return events.Shown(
            time=time,
            request_id=request_id,
            as_of=self.as_of,
            revision=revision,
            first_serial=serial - (serial >> 63 << 64),  # signed, as the kernels take it
            buckets=decisions["bucket"].astype(np.int32),
            arms=decisions["arm"].copy(),
            tallies=(decisions["tally"] + 1).astype(np.uint8),
            lengths=None if self.lengths is None else self.lengths.astype(np.int32),
            codes=self.codes,
            placements=self.placements,
        )


@kernel
def decisions_of(
    picks: Ints,
    buckets: Ints,
    tallies: Ints,
    top: int,
    listed: bool,
    first_serial: int,
    now: float,
    revision: int,
    arms: Records,
) -> tuple[Records, int, int, int]:
    """Return the picks as decisions, untagged, and the three counts that a `Selection` has."""
    first_request = picks[LISTED].sum() if listed else 0
    decisions = np.zeros(first_request + len(buckets), DECISION)
    count = over_cap = unbacked = unshown = 0
    for row in range(len(buckets)):
        # A single decision stands for its request; a list has a page that does.
        request = decisions[first_request + row]
        request.bucket, request.arm = buckets[row], NONE
        request.tally = tallies[row] if len(tallies) else NONE
        unbacked += buckets[row] == NONE
        for place in range(row * top, row * top + (picks[LISTED, row * top] if top else 0)):
            if listed:
                decisions[count].bucket, decisions[count].tally = buckets[row], NONE
            decisions[count if listed else row].arm = picks[ARM, place]
            over_cap += picks[OVER_CAP, place]
            unshown += arms[picks[ARM, place]].first_shown_at == np.inf
            count += 1
    for i in range(len(decisions)):
        decisions[i].serial, decisions[i].time = first_serial + i, now
        decisions[i].revision = revision
    return decisions, over_cap, unbacked, unshown
