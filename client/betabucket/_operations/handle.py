"""What the client knows of one bandit."""

from collections.abc import Collection

from betabucket._transport.session import Session
from betabucket.buckets import read_buckets
from betabucket.settings import present_settings
from betabucket.v1 import types_pb2 as types


class Handle:
    """`seen` holds the settings as last read. `configure` sends them, to detect a lost update."""

    def __init__(self, session: Session, bandit: types.Bandit) -> None:
        self.session = session
        self.name = bandit.name
        self.see(bandit)

    def see(self, bandit: types.Bandit) -> None:
        self.buckets = read_buckets(bandit.buckets)
        self.seen = bandit.settings

    def see_only(self, bandit: types.Bandit, fields: Collection[str]) -> None:
        """Refresh these fields alone, so that someone else's change to another still conflicts."""
        if "buckets" in fields:
            self.buckets = read_buckets(bandit.buckets)
        old, new = present_settings(self.seen), present_settings(bandit.settings)
        self.seen = types.Settings(
            **{name: value for name, value in old.items() if name not in fields},
            **{name: value for name, value in new.items() if name in fields},
        )
