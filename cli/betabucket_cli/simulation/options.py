"""The options of `betabucket simulate`. This file imports nothing slow, since `--help` needs it."""

from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from betabucket_cli.console import JsonFlag

MOST_DECISIONS = 10**9


class PolicyName(StrEnum):
    THOMPSON = "thompson"
    LEARNED = "thompson-learned"
    FEATURES = "thompson-features"
    ONE_BUCKET = "thompson-one-bucket"
    EPSILON_GREEDY = "epsilon-greedy"
    UCB1 = "ucb1"
    EXPLORE_THEN_COMMIT = "explore-then-commit"
    EVEN_SPLIT = "even-split"


def _world(text: str, **options: Any) -> Any:
    return typer.Option(help=text, rich_help_panel="World", show_default=False, **options)


def _bandit(text: str, **options: Any) -> Any:
    return typer.Option(help=text, rich_help_panel="Bandit", show_default=False, **options)


@dataclass(frozen=True)
class SimulateOptions:
    world: Annotated[Path | None, typer.Argument(help="A world, as a TOML file.")] = None
    rates: Annotated[str | None, _world("A rate for each arm: 0.02,0.05.")] = None
    table: Annotated[Path | None, _world("A labelled table: the right class pays 1.")] = None
    label: Annotated[str | None, _world("The table's column of classes.")] = None
    features: Annotated[str | None, _world("Its columns of context, if not all: a,b.")] = None
    numbers: Annotated[str | None, _world("Its columns that hold raw numbers: c,d.")] = None
    decimal: Annotated[str | None, _world("Their decimal mark: . or ,")] = None
    missing: Annotated[list[str] | None, _world("Its text for a missing value, as NULL.")] = None
    not_missing: Annotated[list[str] | None, _world("Such text that is a real class.")] = None
    decisions: Annotated[int | None, _world("In each run.", min=1, max=MOST_DECISIONS)] = None
    batch: Annotated[int | None, _world("Decisions between updates.", min=1)] = None
    delay: Annotated[int | None, _world("Decisions before a reward is known.", min=0)] = None
    bandit: Annotated[Path | None, _bandit("Its settings, in a file that apply reads.")] = None
    name: Annotated[str | None, _bandit("Which of that file's bandits.")] = None
    prior: Annotated[str | None, _bandit("learned, or α and β: 1,99.")] = None
    buckets: Annotated[int | None, _bandit("Hash the contexts into this many.", min=1)] = None
    policy: Annotated[
        list[PolicyName] | None,
        typer.Option(
            help=f"Play only this one; repeat for more. Of: {', '.join(PolicyName)}.",
            metavar="NAME",
        ),
    ] = None
    sweep: Annotated[
        str | None,
        typer.Option(help="Try a setting at several values: buckets=4,64 or half_life=1h,none."),
    ] = None
    runs: Annotated[int, typer.Option(help="Seeded runs of each policy.", min=1)] = 10
    seed: Annotated[int, typer.Option(help="The same seed gives the same figures.", min=0)] = 0
    plot: Annotated[Path | None, typer.Option(help="Write the curves to this HTML file.")] = None
    json: JsonFlag = False
