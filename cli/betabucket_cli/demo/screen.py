"""The demo as it is seen: moving in a terminal, and as plain lines anywhere else."""

import time
from collections.abc import Iterable
from typing import Any

from rich.bar import Bar
from rich.console import Group
from rich.live import Live
from rich.panel import Panel
from rich.table import Column, Table
from rich.text import Text

from betabucket_cli.console import out
from betabucket_cli.demo import audience
from betabucket_cli.demo.audience import BEST_RATE, BEST_TOPICS, EVEN_SPLIT_RATE, STEPS, Scene

_INTRODUCTION = "Four kinds of reader, five topics. The server is told only who clicked."
_COLOURS = ["bright_red", "bright_green", "bright_yellow", "bright_cyan", "bright_magenta"]
_SPARKS = "▁▂▃▄▅▆▇█"
_STEPS_IN_A_SPARK = 4
_WIDEST = 100
_SETTLED_SHARE = 0.8


def animate(scenes: Iterable[Scene], seconds: float) -> None:
    started, rates = time.monotonic(), []
    with Live(console=out, auto_refresh=False) as live:
        for scene in scenes:
            rates.append(scene.recent_rate)
            live.update(_frame(scene, rates), refresh=True)
            time.sleep(max(0, started + seconds * scene.step / STEPS - time.monotonic()))
    _conclude(scene)


def narrate(scenes: Iterable[Scene]) -> None:
    out.print(f"{_INTRODUCTION}\nEach segment's most served topic, and its share:\n")
    _row("decisions", audience.SEGMENTS)
    for scene in scenes:
        if scene.step % 10 == 0:
            _row(f"{scene.decisions:,}", [f"{topic} {share:.0%}" for topic, share in scene.leaders])
    _row("best", BEST_TOPICS)
    out.print()
    _conclude(scene)


def figures(scene: Scene) -> dict[str, Any]:
    rows = zip(audience.SEGMENTS, scene.leaders, BEST_TOPICS, strict=True)
    segments = {
        name: {"leader": leader, "share": share, "best": best}
        for name, (leader, share), best in rows
    }
    totals = {"decisions": scene.decisions, "clicks": scene.clicks, "lift": scene.lift}
    return totals | {"segments": segments}


def _row(first: str, cells: list[str]) -> None:
    out.print(f"{first:>9}   {''.join(f'{cell:<16}' for cell in cells)}".rstrip(), soft_wrap=True)


def _conclude(scene: Scene) -> None:
    found = sum(topic == best for (topic, _), best in zip(scene.leaders, BEST_TOPICS, strict=True))
    verdict = f"{found} of {len(BEST_TOPICS)} segments found their best topic"
    out.print(f"{verdict}: {scene.lift:.0%} more clicks than an even split.", style="bold")
    out.print(Text.assemble("Start a server of your own with: ", ("betabucket serve", "cyan")))


def _frame(scene: Scene, rates: list[float]) -> Group:
    panels = [_panel(scene, segment) for segment in range(len(audience.SEGMENTS))]
    grid = Table.grid(Column(ratio=1), Column(ratio=1))
    grid.width = min(out.width, _WIDEST)
    for left, right in zip(panels[::2], panels[1::2], strict=True):
        grid.add_row(left, right)
    return Group(
        Text(_INTRODUCTION, "bold"),
        Text("Bars: share of traffic.  Figures: click rate as learned.  ★ the true best.", "dim"),
        grid,
        Text.assemble(
            " click rate ",
            (_sparkline(rates), "green"),
            (f" {scene.recent_rate:5.1%}", "bold"),
            (f"  even split {EVEN_SPLIT_RATE:.1%}, perfect {BEST_RATE:.1%}", "dim"),
        ),
        Text(f" {scene.decisions:,} decisions, {scene.clicks:,} clicks\n"),
    )


def _panel(scene: Scene, segment: int) -> Panel:
    (leader, share), best = scene.leaders[segment], BEST_TOPICS[segment]
    settled = leader == best and share >= _SETTLED_SHARE
    rows = Table.grid(Column(no_wrap=True), Column(ratio=1), Column(no_wrap=True), expand=True)
    for place, topic in enumerate(audience.TOPICS):
        style = "bold" if topic == leader else "dim"
        rows.add_row(
            Text(f"{'★' if topic == best else ' '} {topic:<9}", style),
            Bar(1, 0, scene.shares[segment, place], color=_COLOURS[place]),
            Text(f"{scene.believed_rates[segment, place]:6.1%}", style),
        )
    state = (f"✓ {leader}", "green") if settled else ("exploring…", "dim")
    title = Text.assemble((f"{audience.SEGMENTS[segment]}  ", "bold default"), state)
    border = "green" if settled else "bright_black"
    return Panel(rows, title=title, title_align="left", border_style=border)


def _sparkline(rates: list[float]) -> str:
    """From an even split's rate at the bottom to the best possible at the top."""
    sparks = ""
    for rate in rates[::_STEPS_IN_A_SPARK]:
        height = max(0, rate - EVEN_SPLIT_RATE) / (BEST_RATE - EVEN_SPLIT_RATE)
        sparks += _SPARKS[round(height * (len(_SPARKS) - 1))]
    return sparks.ljust(STEPS // _STEPS_IN_A_SPARK, "·")
