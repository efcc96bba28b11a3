"""Under `sticky_for` several calls can be given one decision. It counts until all are withdrawn."""

import numpy as np

from betabucket_server.model.arrays.expiring import ExpiringDict
from betabucket_server.model.arrays.types import Flags, Words
from betabucket_server.model.format.snapshots import Moment


class Holders(ExpiringDict[int]):
    """By serial, how many calls hold a decision besides one. Most decisions have no entry."""

    def add(self, serials: Words, now: Moment) -> None:
        for key in map(hex, serials.tolist()):
            self.put(key, (self.get(key, now.time) or 0) + 1, now.sequence, now.time)

    def remove(self, serials: Words, now: Moment) -> Flags:
        """Take a holder from each decision, and say which still have one."""
        are_held = np.zeros(len(serials), np.bool_)
        for index, key in enumerate(map(hex, serials.tolist())):
            if others := self.get(key, now.time):
                are_held[index] = True
                self.put(key, others - 1, now.sequence, now.time)
        return are_held
