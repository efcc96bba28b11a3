"""The options that confine `status` and `report` to a range of time."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Annotated, Any

import typer

from betabucket_cli.configuration.durations import parse_duration
from betabucket_cli.configuration.times import parse_time
from betabucket_cli.console import CommandError
from betabucket_cli.wording import quoted

_FORMS = "a date, an ISO time (UTC if it has no zone), or a time ago such as 7d"
_CENTURY = 100 * 365 * 86_400


@dataclass(frozen=True)
class TimeOptions:
    since: Annotated[
        str | None, typer.Option(metavar="TIME", help=f"Only what happened from then on: {_FORMS}.")
    ] = None
    until: Annotated[
        str | None, typer.Option(metavar="TIME", help="Only what happened before then.")
    ] = None

    def arguments(self) -> dict[str, Any]:
        """For `analysis`."""
        ends = {"since": self.since, "until": self.until}
        return {name: _read(name, text) for name, text in ends.items() if text is not None}


def _read(name: str, text: str) -> float | timedelta:
    if ago := parse_duration(text.removesuffix("ago")):
        return timedelta(seconds=min(ago, _CENTURY))
    if (time := parse_time(text)) is None:
        raise CommandError(f"--{name}: {quoted(text)} is not {_FORMS}")
    return time
