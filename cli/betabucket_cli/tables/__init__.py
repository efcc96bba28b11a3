"""Users' CSV, JSON Lines and Parquet files, read and written by their extension."""
