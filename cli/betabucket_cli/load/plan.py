"""What a run is asked to do: the options of `betabucket load`."""

import math
import re
import secrets
from dataclasses import dataclass, field
from typing import Annotated, Any

import typer

from betabucket import Buckets, Features, Segments
from betabucket_server.model import limits

_URL = re.compile(r" *https?://([\w.-]+|\[[0-9A-Fa-f:.]+\])(:[0-9]{1,5})?/? *")
_CLOSED_LOOP_CALLERS = 4
_OPEN_LOOP_CALLERS = 64
_CALLERS_HELP = f"Callers a process: {_CLOSED_LOOP_CALLERS}, or {_OPEN_LOOP_CALLERS} with --rate."


def _between(least: float, most: float, text: str, *names: str) -> Any:
    return typer.Option(*names, min=least, max=most, help=text, callback=_refuse_nan)


def _refuse_nan(value: float | None) -> float | None:
    if value is not None and math.isnan(value):
        raise typer.BadParameter("give a number")
    return value


def _require_urls(text: str | None) -> str | None:
    if text is not None and not all(map(_URL.fullmatch, text.split(","))):
        raise typer.BadParameter("give a URL such as http://127.0.0.1:8080")
    return text


@dataclass(frozen=True, kw_only=True)
class Plan:
    """A round is one select call, and then one update call for all of its rows."""

    bandit: str = field(init=False, default_factory=lambda: f"load-{secrets.token_hex(8)}")
    http: Annotated[
        str | None,
        typer.Option(
            help="Send the traffic as JSON to this URL, or to several with commas between.",
            callback=_require_urls,
        ),
    ] = None
    duration: Annotated[float, _between(0.1, 604_800, "Seconds of traffic.")] = 10
    rate: Annotated[
        float | None,
        _between(0.01, 1_000_000, "Open loop: select calls a second, over all processes."),
    ] = None
    batch_size: Annotated[int, _between(1, 65_536, "Rows in each call.")] = 100
    concurrency: Annotated[int | None, _between(1, 1024, _CALLERS_HELP)] = None
    processes: Annotated[int, _between(1, 256, "Worker processes.")] = 1
    arms: Annotated[int, _between(1, 1_000_000, "Arms of the scratch bandit.")] = 100
    features: Annotated[int, _between(0, limits.FEATURES, "Give it Features: this many names.")] = 0
    numbers: Annotated[int, _between(0, limits.FEATURES, "And this many numbers.")] = 0
    buckets: Annotated[
        int,
        _between(1, 10_000_000, "Its segments, or each name's values.", "--buckets", "--values"),
    ] = 1024
    skew: Annotated[float, _between(0, 10, "Zipf exponent of their traffic; 0 is even.")] = 1
    click_rate: Annotated[float, _between(0, 1, "The share of rewards that are 1.")] = 0.05
    patience: Annotated[
        float, _between(0, 3600, "Seconds that the audit waits for a server that is away.")
    ] = 60

    @property
    def bucketing(self) -> Buckets:
        names = [f"name-{each}" for each in range(self.features)]
        numbers = [f"number-{each}" for each in range(self.numbers)]
        return Features(names, numbers=numbers) if names or numbers else Segments()

    @property
    def callers(self) -> int:
        """In each process."""
        return self.concurrency or (_OPEN_LOOP_CALLERS if self.rate else _CLOSED_LOOP_CALLERS)
