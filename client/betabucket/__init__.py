"""The Python client of betabucket."""
