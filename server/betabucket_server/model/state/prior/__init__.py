"""The prior of every cell, and how the learned one is fitted to them."""
