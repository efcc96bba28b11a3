"""`betabucket dashboard`: the report's views, kept fresh, for every bandit of a server."""
