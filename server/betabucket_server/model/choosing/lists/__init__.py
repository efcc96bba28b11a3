"""Where the arms that were picked for a list go in it."""
