"""Growing arrays, indexes and the sparse grid. Nothing here knows what a bandit is."""
