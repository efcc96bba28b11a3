"""Choosing under the goal of value."""
