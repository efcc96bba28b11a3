"""A labelled table as a world: the arms are its classes, and the right one pays 1."""

from collections import Counter
from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path

import numpy as np

from betabucket_cli.console import CommandError
from betabucket_cli.simulation.rates import ListedRates
from betabucket_cli.simulation.world import MOST_RATES, World
from betabucket_cli.tables.formats import open_table
from betabucket_cli.tables.names import TextReader
from betabucket_cli.tables.numbers import NumberReader
from betabucket_cli.wording import quoted
from betabucket_server.model.state.twins import twin_problem, twins_among


def read_labelled(
    path: Path,
    label: str,
    names: Sequence[str] | None,
    numbers: Sequence[str] = (),
    decimal: str | None = None,
    missing: Sequence[str] = (),
    not_missing: Sequence[str] = (),
) -> World:
    """Rows arrive at random, with replacement, and as many of them as the table has.

    The features are `names` and `numbers` or, with no `names`, every column but the label.
    """
    table = open_table(path, [label, *(names or ()), *numbers])
    if names is None:
        table.find_late_columns()
    label_at, numeric = table.column(label), {table.column(name): name for name in numbers}
    if names is None:
        named = {at: name for at, name in enumerate(table.columns) if name and at != label_at}
    else:
        named = {table.column(name): name for name in names}
    features = named | numeric
    if label_at in features:
        raise CommandError(f"{quoted(label)} is the label, so it cannot be a feature too")
    if not features:
        raise CommandError(f"{path} has no column but its label; a context needs a feature")
    reader, counts = NumberReader(table, decimal), Counter[tuple[str, ...]]()
    texts = TextReader(table, missing, not_missing)
    read_label = cache(partial(texts.name, column=label_at, reading="typed"))

    @cache
    def read_feature(value: str, at: int) -> str:
        if at not in numeric:
            return texts.text(value, at)
        return "" if value.strip() in texts.missing else value

    parsed: list[list[float]] = []
    for given, *cells in table.rows([label_at, *features]):
        if answer := read_label(given):
            row = (answer, *map(read_feature, cells, features))
            if row not in counts:
                by_column = dict(zip(features, row[1:], strict=True))
                parsed.append([reader.feature(by_column[at], at) for at in numeric])
            counts[row] += 1
    if not counts:
        raise CommandError(f"{path} has no row with a value for {quoted(label)}")
    labels, *values = zip(*counts, strict=True)
    classes, answers = np.unique(np.array(labels, object), return_inverse=True)
    for name, twin in twins_among(classes.tolist()).items():
        raise CommandError(f"{path}, column {quoted(label)}: {twin_problem(name, twin)}")
    if len(counts) * len(classes) > MOST_RATES:
        raise CommandError(
            f"{quoted(label)} has {len(classes):,} classes over {len(counts):,} distinct rows, "
            "which is too many; bin the label or the features"
        )
    rates = np.zeros((len(counts), len(classes)))
    rates[np.arange(len(counts)), answers] = 1
    contexts = dict(zip(features.values(), values, strict=True))
    traffic = np.array([*counts.values()], float)
    raw = dict(zip(numeric.values(), np.array(parsed).T, strict=True))
    return World(contexts, traffic, len(classes), ListedRates(rates), raw, decisions=counts.total())
