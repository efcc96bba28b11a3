"""Checks the values that come with an update or a record, and gives them their stored form."""

from typing import NamedTuple, TypeVar

import numpy as np

from betabucket_server.model import limits
from betabucket_server.model.arrays.types import NO_FLOATS, Floats
from betabucket_server.model.errors import Invalid, require, require_length

Amount = TypeVar("Amount", float, Floats)


def reported_values(values: Floats, rewards: Floats, occurred_at: Floats) -> Floats | None:
    """As `Reported.values` has them, or None if no row has a value."""
    if not len(values):
        return None
    _check(values, rewards, limits.VALUE)
    unstated = np.isnan(values)
    text = (
        "a value needs the time of its order or refund, in seconds since the Unix epoch, "
        "so that a retry cannot undo a later total"
    )
    require("occurred_at", unstated | (occurred_at > 0 if len(occurred_at) else False), text)
    return None if unstated.all() else np.array([values, occurred_at])


class RecordedValues(NamedTuple):
    """Columns of a record. Any may be empty."""

    values: Floats = NO_FLOATS
    value_squares: Floats = NO_FLOATS
    valued: Floats = NO_FLOATS

    def stored(self, successes: Floats) -> Floats | None:
        """As `Recorded.values` has them, or None if no row has a value."""
        for name, column in self._asdict().items():
            if len(column):
                require_length(name, len(column), len(successes))
                if not len(self.values):
                    raise Invalid(name, "give values with it")
        if not len(self.values):
            return None
        valued = self.valued if len(self.valued) else successes
        require("valued", (valued >= 0) & (valued <= successes), "use 0 to the row's successes")
        rewards = np.maximum(valued, 1)
        _check(self.values, valued, limits.VALUE * rewards)
        values, valued = np.nan_to_num(self.values), np.where(np.isnan(self.values), 0, valued)
        least = values**2 / rewards
        squares = assumed_squares(values, rewards)
        if len(given := self.value_squares):
            require("value_squares", ~((given < 0) | np.isinf(given)), "use a number from 0 up")
            # Rounding, or rewards under 1, can leave them outside what whole rewards allow.
            squares = np.where(np.isnan(given), squares, given.clip(least, values**2))
        return np.array([valued, values, squares]) if valued.any() else None


def assumed_squares(total: Amount, count: Amount) -> Amount:
    """Σv² of one or more values, if their standard deviation is as large as their mean."""
    return total**2 / count * (2 - 1 / count)


def _check(values: Floats, rewards: Floats, most: float | Floats) -> None:
    require_length("values", len(values), len(rewards))
    text = "a value is a total from 0 to 1e15; after a refund, give what is left"
    require("values", ~((values < 0) | (values > most)), text)
    require("values", ~(values > 0) | (rewards > 0), "a value above 0 needs a reward above 0")
