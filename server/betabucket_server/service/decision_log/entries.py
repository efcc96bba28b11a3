"""Turns a call's decisions into an entry, on the caller's thread: a few passes over columns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import msgspec
import numpy as np

from betabucket_server.model.arrays.types import Bytes, Flags, Ints
from betabucket_server.model.choosing.selection import Selection
from betabucket_server.model.format.decisions import ASSIGNED, GROUPS, KIND_SHIFT, by_decision
from betabucket_server.service.columns import Contexts, Located, NameLists
from betabucket_server.service.decision_log.log import QUEUE_BYTES, Entry

encode = msgspec.json.Encoder().encode  # It writes NaN as null.


@dataclass(slots=True)
class Call:
    """What was asked, and what was decided."""

    contexts: Contexts
    candidates: NameLists | None
    excluded: NameLists | None
    located: Located
    selection: Selection
    request_id: str | None = None  # None if it cannot be withdrawn
    sticks: Sequence[str] | None = None  # the units, if they keep decisions that are withdrawn


def decisions_entry(call: Call, which: Flags) -> Entry:
    """Of some of the call's decisions and pages: at least one."""
    selection, settings = call.selection, call.selection.settings
    indexes = which.nonzero()[0]
    decisions, ids = selection.decisions, selection.ids
    if len(indexes) < len(decisions):
        decisions, ids = decisions[indexes], ids[indexes]
    rows = by_decision(np.arange(call.contexts.rows), selection.lengths)[indexes]
    time, window = decisions["time"].item(0), settings.attribution_window
    is_assigned = decisions["serial"].item(0) >> int(KIND_SHIFT) == ASSIGNED
    fields: dict[str, Any] = {
        "ids": spaced(ids),
        "time": time,
        "arms": selection.arm_names.take(decisions["arm"]).tolist(),
        "source": "assigned" if is_assigned else "bandit",
        "exploration_ratio": settings.exploration_ratio,
        "silence_fails": settings.silence_fails,
        "window_ends_at": window and time + window + (settings.sticky_for or 0),
        "request_id": call.request_id,
        # Sorted, since SQL takes maps in different orders for different values.
        "feature_names": sorted(call.contexts.features) or None,
        "number_names": sorted(call.contexts.numbers) or None,
    }
    if selection.lengths is not None:
        fields["positions"] = decisions["place"].tolist()
    if len(selection.tallies):
        fields["in_control"] = (selection.tallies[rows] >= GROUPS).tolist()
    if selection.probabilities is not None:
        fields["probabilities"] = selection.probabilities.values[rows].tolist()
        if not is_assigned:
            fields["eligible"] = selection.probabilities.eligible[rows].tolist()

    shared, by_row = _asked(call)
    if selection.lengths is not None:  # Each place repeats its row, which could make it vast.
        size = len(encode(by_row)) * (1 + int(selection.lengths.max()))
        if size > QUEUE_BYTES:
            return Entry(b"", len(rows), size)
    if selection.lengths is not None or len(rows) < call.contexts.rows:
        by_row = {name: _taken(column, rows) for name, column in by_row.items()}
    line = encode(fields | shared | by_row)
    return Entry(line, len(rows), len(line) + len(encode(shared)) * len(rows))


def _asked(call: Call) -> tuple[dict[str, list[str]], dict[str, list[Any]]]:
    """The fields that all the request's rows share, and those that have a value for each."""
    contexts, located = call.contexts, call.located
    shared: dict[str, list[str]] = {}
    by_row: dict[str, list[Any]] = {}
    if located.segments is not None:
        by_row["segments"] = list(located.segments)
    elif located.codes is None:
        by_row["hash_buckets"] = located.numbers.tolist()
    if contexts.features:
        by_row["features"] = list(zip(*_by_name(contexts.features), strict=True))
    if contexts.numbers:
        by_row["numbers"] = np.column_stack(_by_name(contexts.numbers)).tolist()
    if call.sticks is not None:
        by_row["request_rows"] = [None if unit else row for row, unit in enumerate(call.sticks)]
    elif call.request_id is not None:
        by_row["request_rows"] = list(range(contexts.rows))
    for field, lists in (("candidates", call.candidates), ("excluded", call.excluded)):
        if lists is not None:
            names = (
                list(lists.names) if lists.indexes is None else _taken(lists.names, lists.indexes)
            )
            if len(lists.lengths):
                bounds = pairwise([0, *lists.lengths.cumsum().tolist()])
                by_row[f"own_{field}"] = [names[start:stop] for start, stop in bounds]
            else:
                shared[field] = names
    return shared, by_row


def _by_name(columns: Mapping[str, Any]) -> list[Any]:
    return [columns[name] for name in sorted(columns)]


def _taken(column: Sequence[Any], rows: Ints) -> list[Any]:
    return list(map(column.__getitem__, rows.tolist()))


def spaced(ids: Bytes) -> str:
    """Rows of ids as one text, so that none becomes an object."""
    text = np.full((len(ids), ids.shape[1] + 1), ord(" "), np.uint8)
    text[:, :-1] = ids
    return text.tobytes()[:-1].replace(b"\0", b"").decode()
