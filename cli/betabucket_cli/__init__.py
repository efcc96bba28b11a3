"""The `betabucket` command."""
