"""Finds the values of features that are common enough to have their text stored."""
