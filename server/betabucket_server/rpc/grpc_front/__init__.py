"""Serves the table of methods over gRPC."""
