"""The figures behind every view: who wins where, how sure that is, and what looks wrong."""
