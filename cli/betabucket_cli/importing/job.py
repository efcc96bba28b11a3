"""An import from start to finish."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import gettempdir

from betabucket import (
    ArmState,
    Bandit,
    Features,
)
from betabucket_cli.console import CommandError
from betabucket_cli.exporting.columns import identity_of, sources_of
from betabucket_cli.exporting.states import add_arms_as_they_were, inactive_arms
from betabucket_cli.importing.layout import Layout, features_wanted, find_layout
from betabucket_cli.importing.options import ImportOptions
from betabucket_cli.importing.reading import read_contents
from betabucket_cli.importing.resuming import resumable
from betabucket_cli.importing.sending import Sender, Undone
from betabucket_cli.importing.totals import MixedTotals, Totals
from betabucket_cli.importing.twins import refuse_twin_arms, refuse_twin_segments
from betabucket_cli.tables.formats import open_table
from betabucket_cli.tables.scratch import scratch_database
from betabucket_cli.tables.table import Table
from betabucket_cli.wording import closest, listed, quoted
from betabucket_server.analysis.wording import counted

_ARMS_A_CALL = 10_000


@dataclass(frozen=True)
class Summary:
    """What the file holds, and what was added or, in a dry run, would be."""

    rows: int
    context_columns: list[str]
    trials: int
    successes: float
    new_arms: list[str]
    trials_added: int
    counted_from_another_file: bool
    marks_read_as_names: list[tuple[str, str]]
    """Text such as NA, after the name of its column."""
    active_only_here: list[str]
    """Arms that the bandit already had, and that the export has as paused or out of the pool."""

    def in_words(self, bandit: str, dry_run: bool) -> Iterator[str]:
        trials, context = counted(self.trials, "trial"), self.context_columns
        successes = counted(self.successes, "success", "successes")
        where = f"by {listed(context)}" if context else "all in the segment 'default'"
        yield f"Read {counted(self.rows, 'row')}: {trials} and {successes}, {where}."
        for column, mark in self.marks_read_as_names:
            yield (
                f"{quoted(mark)} is read as a name in {quoted(column)}. "
                f"Where it marks a missing value, give --missing {mark}."
            )
        added = "Would add" if dry_run else "Added"
        if self.new_arms:
            yield f"{added} {counted(len(self.new_arms), 'arm')}: {listed(self.new_arms)}."
        if self.active_only_here:
            yield f"Left active, though not so in the export: {listed(self.active_only_here)}."
        if self.trials_added == self.trials:
            yield f"{added} {trials} to {bandit}."
        elif self.trials_added:
            some = counted(self.trials_added, "trial")
            yield f"{added} {some} to {bandit}; an earlier run added the rest."
        else:
            yield f"Already imported into {bandit}, so there is nothing to add."
        if self.counted_from_another_file:
            yield (
                "The same totals came before in a file that differs from this one. "
                "If these are other outcomes, give them a --label of their own."
            )


def import_file(
    bandit: Bandit, path: Path, options: ImportOptions, on_progress: Callable[[str, float], None]
) -> Summary | Undone:
    features = features_wanted(options, bandit.buckets)
    expected = [*options.named_columns, *(features if options.segment is None else ())]
    table = open_table(path, expected, options.encoding)
    layout = find_layout(table, options, bandit.buckets)
    sources = sources_of(table)
    if sources and identity_of(bandit) in sources:
        raise CommandError(
            f"{path} was exported from {bandit.name} itself, so its rows would count twice; "
            "import it into another bandit, or go back to an earlier state with a backup"
        )
    with scratch_database(f"the rows could not be added up in {gettempdir()}") as scratch:
        totals = (MixedTotals if isinstance(bandit.buckets, Features) else Totals)(*scratch)
        checking = partial(on_progress, "Checking")
        known = {arm.name: arm.state for arm in bandit.arms()}
        contents = read_contents(table, layout, bandit.buckets, known, options, totals, checking)
        sender = Sender(bandit, table, layout, totals, options.label, table.fingerprints(), sources)
        if options.undo:
            with resumable("undo", "take back only what is left"):
                return sender.undo(options.dry_run, partial(on_progress, "Undoing"))
        missing = sender.missing()

        # Only the missing parts need their arms: a rerun must not bring a forgotten arm back.
        new = {a: at for a, at in contents.arms.items() if a in missing.arms and a not in known}
        refuse_twin_arms(table, layout, new, known)
        if missing.parts and contents.doubtful_segment:
            segment, doubt = contents.doubtful_segment
            if not bandit.posteriors(segment).trials.any():
                raise doubt
        if missing.parts and contents.segments_may_have_twins:
            refuse_twin_segments(bandit, table, layout, totals)
        if new and not options.add_arms:
            raise _unknown_arms(table, layout, new, known)
        new_arms, added = list(new), missing.trials
        inactive = inactive_arms(table, layout.arm)
        if not options.dry_run:
            with resumable("import", "add only what is missing"):
                for start in range(0, len(new_arms), _ARMS_A_CALL):
                    add_arms_as_they_were(bandit, new_arms[start : start + _ARMS_A_CALL], inactive)
                added = sender.send(missing, partial(on_progress, "Sending"))
    return Summary(
        contents.rows,
        [table.columns[column] for column in layout.context],
        contents.trials,
        contents.successes,
        new_arms,
        added,
        missing.from_another_file,
        contents.marks_read_as_names,
        [arm for arm in inactive if known.get(arm) == ArmState.ACTIVE],
    )


def _unknown_arms(
    table: Table, layout: Layout, lines: dict[str, int], known: Collection[str]
) -> CommandError:
    arm, table.position = next(iter(lines.items()))
    others = f", nor {counted(len(lines) - 1, 'other')} in the file" if len(lines) > 1 else ""
    close = closest(arm, known)
    advice = f"did you mean {quoted(close)}? If not, give" if close else "give"
    problem = f"the bandit has no arm {quoted(arm)}{others}; {advice} --add-arms"
    return table.error(problem, layout.arm)
