"""Where events and snapshots are kept. Bytes in, bytes out: nothing here knows a bandit."""
