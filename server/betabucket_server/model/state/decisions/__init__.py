"""What became of each decision: its outcome, its place and the unit that holds it."""
