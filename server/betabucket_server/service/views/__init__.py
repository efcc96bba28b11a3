"""Copies of a running bandit, for analysis and metrics to read with no lock."""
