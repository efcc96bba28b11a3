"""Measurements of speed and regret. `make bench` and `make bench-regret` run them."""
