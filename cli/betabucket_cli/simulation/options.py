"""What `betabucket simulate` was asked, as it was typed. This file is light enough for `--help`."""

from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

MOST_DECISIONS = 10**9


class PolicyName(StrEnum):
    THOMPSON = "thompson"
    LEARNED = "thompson-learned"
    ONE_BUCKET = "thompson-one-bucket"
    EPSILON_GREEDY = "epsilon-greedy"
    UCB1 = "ucb1"
    EXPLORE_THEN_COMMIT = "explore-then-commit"
    EVEN_SPLIT = "even-split"


class WorldOptions(NamedTuple):
    file: Path | None
    rates: str | None
    table: Path | None
    label: str | None
    features: str | None
    pace: dict[str, int | None]  # fields of the world, where not None


class BanditOptions(NamedTuple):
    file: Path | None
    name: str | None
    prior: str | None
    buckets: int | None


class StudyOptions(NamedTuple):
    policies: list[PolicyName]
    sweep: str | None
    runs: int
    seed: int
    plot: Path | None
    json: bool
