"""A bandit's state, and the fold of its events that makes it."""
