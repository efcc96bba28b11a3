"""A labelled table as a world: the arms are its classes, and the right one pays 1."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from betabucket_cli.console import CommandError
from betabucket_cli.simulation.rates import ListedRates
from betabucket_cli.simulation.world import MOST_RATES, World
from betabucket_cli.tables.formats import open_table
from betabucket_cli.wording import quoted


def read_labelled(path: Path, label: str, features: Sequence[str]) -> World:
    """Rows arrive at random, with replacement, and as many of them as the table has."""
    table = open_table(path, [label, *features])
    columns = [table.column(name) for name in (label, *features)]
    if columns[0] in columns[1:]:
        raise CommandError(f"{quoted(label)} is the label, so it cannot be a feature too")
    counts = Counter(row for row in table.rows(columns) if row[0])
    if not counts:
        raise CommandError(f"{path} has no row with a value for {quoted(label)}")
    labels, *values = zip(*counts, strict=True)
    classes, answers = np.unique(np.array(labels, object), return_inverse=True)
    if len(counts) * len(classes) > MOST_RATES:
        raise CommandError(
            f"{quoted(label)} has {len(classes):,} classes over {len(counts):,} distinct rows, "
            "which is too many; bin the label or the features"
        )
    rates = np.zeros((len(counts), len(classes)))
    rates[np.arange(len(counts)), answers] = 1
    contexts = dict(zip(features, values, strict=True))
    traffic = np.array([*counts.values()], float)
    return World(contexts, traffic, len(classes), ListedRates(rates), decisions=counts.total())
