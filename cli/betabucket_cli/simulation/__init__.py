"""Plays the service's own model, and some baselines, against worlds whose rates are known."""
