"""Updates and records: their checks, and the events that they become."""
