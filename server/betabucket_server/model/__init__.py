"""A bandit as a fold of events. No I/O: the time and the randomness are passed in."""
