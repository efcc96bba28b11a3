"""A bandit's arms, and their way from the pool to graduation or retirement."""

import math
from collections.abc import Sequence

import numpy as np
from msgspec import structs

from betabucket_server.model import limits
from betabucket_server.model.arrays.types import Codes, Flags, Ints, Records
from betabucket_server.model.buckets import text_codes
from betabucket_server.model.errors import Conflict, UnknownName, WrongState, quoted
from betabucket_server.model.format.records import ArmState
from betabucket_server.model.format.snapshots import ArmPast, Core
from betabucket_server.model.settings import Prior, Settings
from betabucket_server.model.state.twins import NameRoster


class Arms(NameRoster):
    def __init__(self, names: Sequence[str], table: Records, core: Core) -> None:
        super().__init__(names, table)
        # The hashes of the names that were last forgotten or replaced, oldest first.
        forgotten = core.forgotten_arms
        self.forgotten = np.empty(0, np.uint32) if forgotten is None else forgotten
        self._forgotten_sorted: Codes | None = None
        self.graduations, self.pasts = core.graduations, dict(core.arm_pasts)
        self.version = 0
        self._changed()

    def _changed(self) -> None:
        self.version += 1
        self._graduates: tuple[Ints, Ints] | None = None  # their numbers and places, in order
        self.active: Ints = np.flatnonzero(self.table["state"] == ArmState.ACTIVE)
        self._oldest = float(self.table["added_at"][self.active].min(initial=math.inf))
        left = self.table["state"] > ArmState.PAUSED
        self.first_left = float(self.table["left_at"].min(where=left, initial=math.inf))

    def require(self, field: str, names: Sequence[str]) -> Ints:
        """Return each name's number, or refuse."""
        numbers = self.find(names)
        unknown = np.flatnonzero(numbers < 0)
        if len(unknown):
            raise unknown_arm(field, names[unknown[0]], unknown)
        return numbers

    def graduates_after(self, place: int) -> Ints:
        if self._graduates is None:
            places = self.table["graduation"]
            numbers = np.flatnonzero(places)
            numbers = numbers[np.argsort(places[numbers])]
            self._graduates = numbers, places[numbers]
        numbers, places = self._graduates
        return numbers[np.searchsorted(places, place, side="right") :]

    def were_forgotten(self, names: Sequence[str]) -> Flags:
        if self._forgotten_sorted is None:
            self._forgotten_sorted = np.sort(self.forgotten)
        hashes, wanted = self._forgotten_sorted, text_codes(names)
        return np.asarray(
            hashes.searchsorted(wanted, "left") < hashes.searchsorted(wanted, "right")
        )

    def check_admission(self, names: Sequence[str]) -> None:
        advice = "forget the arms that have left, or set forget_after"
        limits.within("arms", len(names), limits.ARMS, "arms", "add fewer")
        limits.check_names("arms", names)
        limits.within("arms", len(self) + len(self.missing(names)), limits.ARMS, "arms", advice)

    def admit(
        self, names: Sequence[str], prior: Prior | None, tag: int, sequence: int, time: float
    ) -> None:
        new = self.add(names, tag, sequence)
        self.table["state"][new] = ArmState.ACTIVE
        self.table["added_at"][new] = time
        for moment in ("first_shown_at", "first_rewarded_at", "left_at"):
            self.table[moment][new] = math.inf
        if prior is not None:
            self.table["alpha"][new] = prior.alpha
            self.table["beta"][new] = prior.beta
        self._changed()

    def check_move(self, names: Sequence[str], state: ArmState) -> None:
        states = self.table["state"][self.require("names", names)]
        gone = np.flatnonzero(states > ArmState.PAUSED)
        if state == ArmState.ACTIVE and len(gone):
            was = ArmState(states[gone[0]]).name.lower()
            text = f"{quoted(names[gone[0]])} is {was}; to bring it back, reopen it"
            raise WrongState("names", text, gone)

    def move(self, numbers: Ints, state: ArmState, time: float) -> None:
        """Move the arms that have not left the pool."""
        numbers = numbers[self.table["state"][numbers] <= ArmState.PAUSED]
        self.table["state"][numbers] = state
        if state > ArmState.PAUSED:
            self.table["left_at"][numbers] = time
        if state == ArmState.GRADUATED:
            self.table["graduation"][numbers] = self.graduations + 1 + np.arange(len(numbers))
            self.graduations += len(numbers)
        self._changed()

    def next_ageing(self, settings: Settings) -> float:
        """When the oldest active arm reaches `max_arm_age`."""
        return self._oldest + (settings.max_arm_age or math.inf)

    def young(self, settings: Settings, time: float) -> Ints:
        """The active arms that have not reached `max_arm_age`."""
        if time < self.next_ageing(settings):
            return self.active
        added_at = self.table["added_at"][self.active]
        return self.active.compress(time < added_at + settings.max_arm_age)

    def graduate(self, among: Ints, settings: Settings, time: float) -> None:
        """Graduate the active arms, of those given, that have had their exposures or their time."""
        due = self.table["exposures"][among] >= (settings.graduate_after or math.inf)
        if time >= self.next_ageing(settings):
            due |= time >= self.table["added_at"][among] + settings.max_arm_age
        if due.any():
            leaving = np.unique(among[due])
            leaving = leaving[self.table["state"][leaving] == ArmState.ACTIVE]
            if len(leaving):
                oldest_first = np.argsort(self.table["born"][leaving], kind="stable")
                self.move(leaving[oldest_first], ArmState.GRADUATED, time)

    def remove(self, numbers: Ints) -> None:
        self._give_up_names(self.names[numbers].tolist())
        for number in self.pasts.keys() & numbers.tolist():
            del self.pasts[number]
        super().remove(numbers)
        self._changed()

    def _give_up_names(self, names: Sequence[str]) -> None:
        hashes = np.concatenate([self.forgotten, text_codes(names)])
        self.forgotten, self._forgotten_sorted = hashes[-limits.FORGOTTEN_ARMS :], None
        self.names = self.names.copy()  # A select that is under way still reads the old names.

    def check_new_name(self, old: str, new: str) -> None:
        limits.check_names("new", [new])
        if old not in self.numbers and self.former_names().get(old, -1) == self.numbers.get(new):
            return  # It has been done.
        self.require("old", [old])
        if new != old and new in self.numbers:
            raise Conflict("new", f"{quoted(new)} is another arm's name; forget that, or rename it")

    def give_name(self, old: str, new: str, sequence: int) -> None:
        if new not in self.numbers:
            number = self.numbers[old]
            past = self.pasts.get(number, ArmPast())
            self.pasts[number] = structs.replace(past, names=(*past.names, (sequence, old)))
            self._give_up_names([old])
            self.rename(number, new)
            self._changed()

    def former_names(self) -> dict[str, int]:
        """The number of the arm that last gave up each name."""
        return {name: number for _, name, number in sorted(self._renamings())}

    def named_as_of(self, names: Sequence[str], sequence: int) -> Ints:
        """The number of the arm that had each name then, or -1. It may have been born later."""
        renamings = sorted(self._renamings(), reverse=True)
        then = {number: name for ended, name, number in renamings if ended > sequence}
        numbers = self.find(names)
        numbers[np.isin(numbers, list(then))] = -1
        older = {name: n for n, name in then.items() if self.table["born"][n] <= sequence}
        return np.array(list(map(older.get, names, numbers)), np.int64)

    def _renamings(self) -> list[tuple[int, str, int]]:
        return [(*each, number) for number, past in self.pasts.items() for each in past.names]

    def reset(self, numbers: Ints, tag: int, sequence: int, time: float) -> None:
        """Blank all of the arms' records but where they stand. The new tag disowns their ids."""
        blank = np.zeros(len(numbers), self.table.dtype)
        for kept in ("state", "alpha", "beta", "left_at", "graduation"):
            blank[kept] = self.table[kept][numbers]
        blank["tag"], blank["born"], blank["added_at"] = tag, sequence, time
        blank["first_shown_at"] = blank["first_rewarded_at"] = math.inf
        self.table[numbers] = blank
        for number in self.pasts.keys() & numbers.tolist():
            self.pasts[number] = ArmPast(self.pasts[number].names)
        self._changed()

    def reopen(self, numbers: Ints, time: float) -> None:
        """Make arms active. Those that had left start again towards graduation."""
        left = numbers[self.table["state"][numbers] > ArmState.PAUSED]
        for number, record in zip(left.tolist(), self.lifetime_records(left), strict=True):
            names = self.pasts.get(number, ArmPast()).names
            self.pasts[number] = ArmPast(names, float(record["added_at"]), int(record["exposures"]))
        self.table["added_at"][left], self.table["left_at"][left] = time, math.inf
        self.table["exposures"][left] = self.table["graduation"][left] = 0
        self.table["state"][numbers] = ArmState.ACTIVE
        self._changed()

    def lifetime_records(self, numbers: Ints) -> Records:
        """A copy of the arms' records that includes what came before any reopening."""
        records = self.table[numbers]
        for row in np.flatnonzero(np.isin(numbers, list(self.pasts))) if self.pasts else ():
            if (past := self.pasts[numbers[row]]).added_at is not None:
                records["added_at"][row] = past.added_at
                records["exposures"][row] += past.exposures
        return records


def unknown_arm(field: str, name: str, rows: Ints) -> UnknownName:
    return UnknownName(field, f"{quoted(name)} is not an arm; add it first", rows)
