"""Bandits declared in TOML files: reading them, and what `betabucket apply` changes."""
