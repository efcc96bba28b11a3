"""The views of an analysis: a page to forward, and the terminal."""
