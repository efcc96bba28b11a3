"""`betabucket import`: map columns, check and total every row, then send the totals once."""
