"""Serves the table of methods over HTTP/1.1, in the Connect protocol."""
