"""Ties a bandit's state to its journal: the lock, the order of events, their time and snapshots."""
