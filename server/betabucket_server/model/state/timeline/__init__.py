"""Counts by time, for the timeline and for ranges of time."""
