"""Classes that `make protos` writes. `betabucket.settings` and `betabucket.analysis` offer them."""
