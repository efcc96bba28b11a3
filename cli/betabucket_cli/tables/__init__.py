"""Users' CSV, JSON Lines and Parquet files, read and written by their extension."""

from betabucket_cli.tables.formats import open_table, writer_for
from betabucket_cli.tables.table import Table

__all__ = ["Table", "open_table", "writer_for"]
