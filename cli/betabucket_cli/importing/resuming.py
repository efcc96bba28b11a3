"""Says what to do when a job that can be run again is cut short."""

from collections.abc import Iterator
from contextlib import contextmanager

from betabucket import LimitExceededError, OverloadedError, UnavailableError
from betabucket_cli.console import CommandError


@contextmanager
def resumable(job: str, rerun_will: str) -> Iterator[None]:
    try:
        yield
    except (UnavailableError, OverloadedError, LimitExceededError) as error:
        advice = f"run the same command again, and it will {rerun_will}"
        raise CommandError(f"{error}\nThe {job} stopped part way; {advice}") from error
