"""Imported once by the process that servers are forked from, so that a restart takes no seconds."""

import betabucket_server.journal.valkey.store
import betabucket_server.rpc.server  # noqa: F401
from betabucket_server.rpc.warmup import warm_up

warm_up()
