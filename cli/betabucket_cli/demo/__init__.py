"""What `betabucket demo` plays and shows."""
