"""A run's progress and its results, for people and as JSON."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from typing import Any

from rich.table import Table
from rich.text import Text

from betabucket_cli.console import err, out, plain_table, printable, progress_bar, say
from betabucket_cli.load.audit import Audit
from betabucket_cli.load.measures import PERCENTILES, Calls, Measures, Progress
from betabucket_cli.load.plan import Plan

_SECONDS_BETWEEN_LINES = 5
_VERDICT_STYLES = {"passed": "bold green", "failed": "bold red", "inconclusive": "bold yellow"}


@contextmanager
def live_progress(plan: Plan) -> Iterator[Callable[[float, Progress], None]]:
    """On standard error: a bar in a terminal, and otherwise a line now and then."""
    next_line_at = _SECONDS_BETWEEN_LINES

    def show(seconds: float, so_far: Progress) -> None:
        nonlocal next_line_at
        pace = so_far.decisions / max(min(seconds, plan.duration), 0.001)
        text = f"{seconds:.0f} s  {so_far.decisions:,} decisions  {pace:,.0f}/s"
        text += f"  {so_far.errors:,} errors"
        show_bar(text, seconds / plan.duration)
        if not err.is_interactive and seconds >= next_line_at:
            err.print(text)
            next_line_at += _SECONDS_BETWEEN_LINES

    with progress_bar() as show_bar:
        yield show


def figures(plan: Plan, measures: Measures, audit: Audit) -> dict[str, Any]:
    tally = measures.tally
    return {
        "plan": asdict(plan) | {"concurrency": plan.callers},
        "seconds": measures.seconds,
        "select": _call_figures(measures.selects, measures.seconds),
        "update": _call_figures(measures.updates, measures.seconds),
        "audit": asdict(audit) | {"resent": tally.resent, "unresolved": tally.unresolved},
    }


def print_report(plan: Plan, figures: dict[str, Any]) -> None:
    loop = "Closed loop" if plan.rate is None else f"Open loop at {plan.rate:,g} selects a second"
    protocol = " over HTTP" if plan.http else ""
    out.print(f"{loop} for {figures['seconds']:.1f} s{protocol}", style="bold")
    contexts = f"buckets {plan.buckets:,}"
    if plan.features or plan.numbers:
        contexts = f"features {plan.features}, values {plan.buckets:,}, numbers {plan.numbers}"
    out.print(
        f"batch size {plan.batch_size:,}, concurrency {plan.callers:,}, "
        f"processes {plan.processes}, arms {plan.arms:,}, {contexts}\n"
    )
    out.print(_table(figures), "")
    for kind in ("select", "update"):
        errors = ", ".join(f"{count:,} {code}" for code, count in figures[kind]["errors"].items())
        if errors:
            _headed(f"{kind.capitalize()} errors:", "bold red", errors)

    audit = figures["audit"]
    if audit["resent"]:
        out.print(f"{audit['resent']:,} updates had no answer at first, and were sent again.")
    _headed(f"Audit {audit['verdict']}:", _VERDICT_STYLES[audit["verdict"]], f"{audit['summary']}.")
    for difference in audit["differences"]:
        say(f"  {difference}")


def _call_figures(calls: Calls, seconds: float) -> dict[str, Any]:
    return {
        "calls": calls.answered,
        "rows": calls.rows,
        "calls_per_second": calls.answered / seconds,
        "rows_per_second": calls.rows / seconds,
        "latency_ms": calls.latencies.milliseconds(),
        "errors": dict(calls.errors.most_common()),
    }


def _table(figures: dict[str, Any]) -> Table:
    table = plain_table("", ">rows/s", ">calls/s", *(f">{at} ms" for at in PERCENTILES), ">errors")
    for kind in ("select", "update"):
        calls, latency = figures[kind], figures[kind]["latency_ms"]
        table.add_row(
            kind,
            f"{calls['rows_per_second']:,.0f}",
            f"{calls['calls_per_second']:,.1f}",
            *(f"{latency[name]:,.2f}" if latency else "-" for name in PERCENTILES),
            f"{sum(calls['errors'].values()):,}",
        )
    return table


def _headed(heading: str, style: str, text: str) -> None:
    out.print(Text.assemble((heading, style), " ", printable(text)), soft_wrap=not out.is_terminal)
