"""Finds the names that the server would refuse as twins, before any part of a file is sent."""

from collections.abc import Collection

from betabucket import Bandit, InvalidRequestError
from betabucket_cli.importing.layout import Layout
from betabucket_cli.importing.totals import Totals
from betabucket_cli.tables.table import Table, problem_in
from betabucket_server.model.state.twins import segment_spelling, twin_problem, twins_among


def refuse_twin_arms(
    table: Table, layout: Layout, new: dict[str, int], known: Collection[str]
) -> None:
    """`new` has the line of each arm that the bandit lacks."""
    for arm, twin in twins_among(new, known).items():
        table.position = new[arm]
        raise table.error(twin_problem(arm, twin), layout.arm)


def refuse_twin_segments(bandit: Bandit, table: Table, layout: Layout, totals: Totals) -> None:
    """Among the bandit's segments, and then among the file's, which may be in different parts."""
    unusual: dict[str, str] = {}
    for part in totals.parts():
        segments = list(dict.fromkeys(part.context[0]))
        unusual |= {usual: name for name in segments if (usual := segment_spelling(name)) != name}
        try:
            # The server looks at the segments before it refuses these arms.
            bandit.record(segments, [""] * len(segments), 0, 0, validate_only=True)
        except InvalidRequestError as error:
            if error.field == "segments":
                raise _at_first(segments[error.rows[0]], problem_in(error), table, layout) from None
    for part in totals.parts() if unusual else ():
        for name in set(part.context[0]):
            if (twin := unusual.get(segment_spelling(name), name)) != name:
                raise _at_first(twin, twin_problem(twin, name), table, layout)


def _at_first(segment: str, problem: str, table: Table, layout: Layout) -> Exception:
    for (value,) in table.rows(layout.context):
        if table.name(value) == segment:
            break
    return table.error(problem, layout.context[0])
