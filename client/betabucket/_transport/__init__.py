"""Gets requests to a server: channels, retries, merging and work in the background."""
