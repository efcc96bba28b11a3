"""Users' CSV, JSON Lines, Parquet and Excel files, read and written by their extension."""
