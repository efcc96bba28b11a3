"""Makes the table `logged` from a file or a DataFrame."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import count
from typing import Any

import numpy as np
from duckdb import DuckDBPyConnection

from betabucket.buckets import DEFAULT_SEGMENT
from betabucket_cli.console import CommandError
from betabucket_cli.evaluation.log import (
    MOST_SITUATIONS,
    Log,
    Policy,
    Situation,
    append,
    number_names,
    too_many_situations,
)
from betabucket_cli.evaluation.options import EvaluationOptions
from betabucket_cli.evaluation.sheets import Column, Sheet
from betabucket_cli.wording import quoted
from betabucket_server.model.arrays.types import Ints


def load_sheet(
    database: DuckDBPyConnection, sheet: Sheet, policy: Policy, options: EvaluationOptions
) -> Log:
    single = _single_columns(sheet, policy, options)
    of_situation = _situation_columns(sheet, policy, options)
    of_context = [Column(name, "text") for name in options.context or ()]
    of_context = of_context or [each for each in of_situation if each.kind != "number"]
    wanted = list(dict.fromkeys([*single.values(), *of_situation, *of_context]))
    arms: dict[str, int] = defaultdict(count().__next__)
    situations: dict[tuple[Any, ...], int] = defaultdict(count().__next__)

    for positions, values in sheet.batches(wanted):
        read, rows = dict(zip(wanted, values, strict=True)), len(positions)
        batch = {"context": _hashes([read[each] for each in of_context], rows)}
        for role, column in single.items():
            if role == "id":
                batch["id"], batch["position"] = _hashes([read[column]], rows), np.array(positions)
            elif column.kind == "arm":
                batch[role] = _codes(arms, read[column], rows)
            else:
                batch[role] = np.asarray(read[column], np.float64)
        if policy.bandit:
            keys = zip(*(_comparable(read[each]) for each in of_situation), strict=True)
            batch["situation"] = _codes(situations, keys if of_situation else [()] * rows, rows)
            if len(situations) > MOST_SITUATIONS:
                raise too_many_situations()
        append(database, "coded", batch)

    if not arms:
        raise CommandError(f"{sheet.title} has no rows")
    if "id" in single:
        _refuse_doubled_ids(database, sheet, single["id"].name)
    number_names(database, "arms", arms)
    stated = ", (SELECT name FROM arms WHERE code = stated) AS stated" * (policy.kind == "column")
    database.execute(
        f"""CREATE VIEW logged AS
        SELECT coded.* REPLACE (arms.name AS arm {stated}), 'file' AS source, NULL::INT AS eligible
        FROM coded JOIN arms ON arms.code = coded.arm"""
    )

    def situation(key: int, values: tuple[Any, ...]) -> Situation:
        if policy.features is None:
            return Situation(key, "".join(values) or DEFAULT_SEGMENT)
        return Situation(key, dict(zip((c.name for c in of_situation), values, strict=True)))

    return Log(
        lambda: map(situation, situations.values(), situations),
        has_predictions="predicted" in single,
    )


def _single_columns(sheet: Sheet, policy: Policy, options: EvaluationOptions) -> dict[str, Column]:
    """By their names in `logged`."""
    single = {
        "arm": Column(options.arm, "arm"),
        "reward": Column(options.reward, "reward"),
        "probability": Column(options.probability, "probability"),
    }
    if len({each.name for each in single.values()}) < len(single):
        raise CommandError("give --arm, --reward and --probability each its own column")
    if policy.kind in ("column", "chance"):
        single["stated"] = Column(policy.name, "arm" if policy.kind == "column" else "chance")
    if options.id or (options.id is None and sheet.has("id") and options.arm != "id"):
        single["id"] = Column(options.id or "id", "text")
    if options.predicted and options.policy_predicted:
        single["predicted"] = Column(options.predicted, "reward")
        single["policy_predicted"] = Column(options.policy_predicted, "reward")
    return single


def _situation_columns(sheet: Sheet, policy: Policy, options: EvaluationOptions) -> list[Column]:
    if policy.features:
        names, numbers = policy.features
        return [Column(n, "feature") for n in names] + [Column(n, "number") for n in numbers]
    if options.segment or (policy.bandit and sheet.has("segment")):
        return [Column(options.segment or "segment", "segment")]
    return []


def _comparable(values: Iterable[Any]) -> list[Any]:
    """A missing number is None, since NaN is unequal to itself."""
    return [value if value == value else None for value in values]


def _codes(known: dict[Any, int], values: Iterable[Any], rows: int) -> Ints:
    return np.fromiter(map(known.__getitem__, values), np.int64, rows)


def _hashes(columns: Sequence[Sequence[str]], rows: int) -> Ints:
    """In 64 bits, so that texts need not be kept. A lone empty text gives 0."""
    if not columns:
        return np.zeros(rows, np.int64)
    keys = columns[0] if len(columns) == 1 else zip(*columns, strict=True)
    return np.fromiter(map(hash, keys), np.int64, rows)


def _refuse_doubled_ids(database: DuckDBPyConnection, sheet: Sheet, column: str) -> None:
    doubled = database.execute(
        """SELECT min(position), max(position) AS last FROM coded WHERE id <> 0
        GROUP BY id HAVING count(*) > 1 ORDER BY last LIMIT 1"""
    )
    for first, last in doubled.fetchall():
        raise CommandError(
            f"{sheet.title}, {sheet.unit} {last}, column {quoted(column)}: {sheet.unit} {first} "
            "has the same id; keep one row for each decision, or give --id '' if these are not "
            "decisions' ids"
        )
