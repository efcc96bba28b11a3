"""Backing up and restoring, and the file that they share."""
