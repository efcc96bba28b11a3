"""Plays every contender in turn, behind a progress bar."""

from collections.abc import Sequence
from functools import partial

from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

from betabucket_cli.console import err, printable
from betabucket_cli.simulation.contenders import Contender
from betabucket_cli.simulation.play import Outcome
from betabucket_cli.simulation.world import World


def play_all(
    contenders: Sequence[Contender], world: World, runs: int, seed: int
) -> dict[str, Outcome]:
    name = TextColumn("{task.description}", markup=False)
    columns = name, BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    outcomes = {}
    with Progress(*columns, console=err, transient=True, disable=not err.is_terminal) as progress:
        task = progress.add_task("", total=len(contenders) * world.decisions)
        for contender in contenders:
            progress.update(task, description=printable(contender.name))
            advance = partial(progress.advance, task)
            outcomes[contender.name] = contender.play(world, runs, seed, advance)
    return outcomes
