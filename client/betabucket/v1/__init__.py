"""Code generated from protos/betabucket/v1 by `make protos`."""
