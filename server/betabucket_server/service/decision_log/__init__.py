"""The decision log: Parquet files of what was decided, and of what came of it."""
