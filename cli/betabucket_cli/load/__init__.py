"""The load generator behind `betabucket load`."""
