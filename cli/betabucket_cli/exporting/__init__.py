"""What `betabucket export` writes."""
