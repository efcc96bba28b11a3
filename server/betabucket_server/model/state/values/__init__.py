"""The values of decisions: each one's total, and their sums by cell and by time."""
