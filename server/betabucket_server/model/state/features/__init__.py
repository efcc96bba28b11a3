"""What a bandit with `Features` keeps besides its counts."""
