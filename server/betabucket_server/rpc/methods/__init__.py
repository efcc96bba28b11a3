"""The API's methods, whatever protocol carries them. Importing a module enters its methods."""

from betabucket_server.rpc.methods import (
    analysis,
    arms,
    backup,
    bandits,
    deciding,
    learning,
    prefetching,
)

__all__ = ["analysis", "arms", "backup", "bandits", "deciding", "learning", "prefetching"]
