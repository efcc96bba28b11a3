"""The views of an analysis: an HTML file to forward, and the terminal."""
