"""What each public method does, written once for both clients.

An operation is a generator that builds requests, has them sent with `yield from call(...)` and
reads the replies. It does no I/O itself. `blocking` and `awaitable` make methods of it, which keep
its signature and docstring.
"""
