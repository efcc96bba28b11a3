"""What the figures mean, in words: answers and warnings, each with advice."""
