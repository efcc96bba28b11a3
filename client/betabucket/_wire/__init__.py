"""Turns what callers pass into the fields of requests, refusing what cannot be sent."""
