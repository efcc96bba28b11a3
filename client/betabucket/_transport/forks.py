"""Keeps a forked process away from gRPC state that it inherited.

gRPC's threads do not survive a fork, and a child that uses what they left behind can hang, even on
a new channel. So a client connects on its first call, and the child of a process that has connected
is refused at once.
"""

import os

from betabucket.errors import UsageError

_connected = False
inherited = False  # whether this process is such a child


def note_connection() -> None:
    global _connected
    _connected = True


def refuse_if_inherited() -> None:
    if inherited:
        raise UsageError(
            "this process was forked from one that had already called betabucket, and gRPC does "
            "not survive a fork. Make the first call in each worker: in the app's start-up hook, "
            "or without Gunicorn's --preload. With multiprocessing, use the 'spawn' start method"
        )


def _after_fork() -> None:
    global inherited
    inherited = _connected


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
