"""What every form of select is given, and what it gives back."""

from dataclasses import dataclass

import numpy as np

from betabucket_server.model.arrays.types import Flags, Floats, Ints
from betabucket_server.model.choosing.selection import Selection
from betabucket_server.service.columns import Contexts, Located


@dataclass(slots=True)
class Batch:
    contexts: Contexts
    units: list[str] | None = None
    request_id: str = ""
    validate_only: bool = False
    by_number: bool = False  # whether the contexts may be the numbers of hash buckets
    ahead: bool = False  # whether it is fetched ahead, and counts only as it is reported served
    max_age: float = 0  # for how long it may then be served
    probabilities: bool = False  # whether the caller wants them


@dataclass(slots=True)
class Served:
    selection: Selection
    located: Located
    withdrawable: bool = False
    void: bool = False  # every id needed the store, and it was down
    sticky: bool = False
    wants_probabilities: bool = False
    drawn_for: Flags | None = None  # under `sticky_for`, the rows whose decisions are new

    @property
    def probabilities(self) -> Floats | None:
        """They may have been worked out only for the log."""
        known = self.selection.probabilities
        return known.values if self.wants_probabilities and known else None

    def void_ids(self) -> Ints:
        """The indexes of the ids that could never be credited, and so are not given out."""
        return np.arange(len(self.selection.ids)) if self.void else self.selection.unbacked()
