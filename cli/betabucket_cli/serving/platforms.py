"""Where a server can run."""

from importlib.util import find_spec

from betabucket_cli.console import CommandError


def require_unix(command: str) -> None:
    """A store needs Unix's file locks and synced folders, and a server its signals."""
    if find_spec("fcntl") is None:
        raise CommandError(
            f"`betabucket {command}` needs Linux or macOS. On Windows, run it in WSL or a container"
        )
