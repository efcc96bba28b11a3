"""Compares the arms in each bucket and overall, and names winners and ties."""
