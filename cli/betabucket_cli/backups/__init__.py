"""The client side of `betabucket backup`. The file format belongs to the server."""
