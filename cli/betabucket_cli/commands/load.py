"""`betabucket load`."""

import math
import secrets
from typing import Annotated, Any

import typer

from betabucket_cli.connection import Connection, connected
from betabucket_cli.console import JsonFlag
from betabucket_cli.load.plan import Plan

_CLOSED_LOOP_CALLERS = 4
_OPEN_LOOP_CALLERS = 64


def _between(least: float, most: float, text: str) -> Any:
    return typer.Option(min=least, max=most, help=text, callback=_refuse_nan)


def _refuse_nan(value: float | None) -> float | None:
    if value is not None and math.isnan(value):
        raise typer.BadParameter("give a number")
    return value


@connected
def command(
    connection: Connection,
    duration: Annotated[float, _between(0.1, 604_800, "Seconds of traffic.")] = 10,
    rate: Annotated[
        float | None,
        _between(0.01, 1_000_000, "Open loop: select calls a second, over all processes."),
    ] = None,
    batch_size: Annotated[int, _between(1, 65_536, "Rows in each call.")] = 100,
    concurrency: Annotated[
        int | None,
        _between(
            1,
            1024,
            f"Callers a process: {_CLOSED_LOOP_CALLERS}, or {_OPEN_LOOP_CALLERS} with --rate.",
        ),
    ] = None,
    processes: Annotated[int, _between(1, 256, "Worker processes.")] = 1,
    arms: Annotated[int, _between(1, 1_000_000, "Arms of the scratch bandit.")] = 100,
    buckets: Annotated[int, _between(1, 10_000_000, "Its segments.")] = 1024,
    skew: Annotated[float, _between(0, 10, "Zipf exponent of their traffic; 0 is even.")] = 1,
    click_rate: Annotated[float, _between(0, 1, "The share of rewards that are 1.")] = 0.05,
    patience: Annotated[
        float, _between(0, 3600, "Seconds that the audit waits for a server that is away.")
    ] = 60,
    json: JsonFlag = False,
) -> None:
    """Load a server with selects and updates, measure it, and audit its counts."""
    from betabucket_cli.load.run import run

    plan = Plan(
        bandit=f"load-{secrets.token_hex(8)}",
        duration=duration,
        rate=rate,
        batch_size=batch_size,
        concurrency=concurrency or (_OPEN_LOOP_CALLERS if rate else _CLOSED_LOOP_CALLERS),
        processes=processes,
        arms=arms,
        buckets=buckets,
        skew=skew,
        click_rate=click_rate,
        patience=patience,
    )
    raise typer.Exit(run(connection, plan, json))
