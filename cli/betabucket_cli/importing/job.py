"""An import from start to finish."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from betabucket import Bandit, Hashed, LimitExceededError, OverloadedError, UnavailableError
from betabucket_cli.console import CommandError
from betabucket_cli.exporting.columns import identity_of, sources_of
from betabucket_cli.importing.layout import Layout, find_layout
from betabucket_cli.importing.options import ImportOptions
from betabucket_cli.importing.reading import read_contents
from betabucket_cli.importing.sending import Sender
from betabucket_cli.importing.totals import open_spool
from betabucket_cli.tables import Table, open_table
from betabucket_cli.wording import closest, quoted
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


def import_file(
    bandit: Bandit, path: Path, options: ImportOptions, on_progress: Callable[[str, float], None]
) -> Summary:
    features = bandit.buckets.features if isinstance(bandit.buckets, Hashed) else ()
    expected = [*options.named_columns, *(features if options.segment is None else ())]
    table = open_table(path, expected, options.encoding)
    layout = find_layout(table, options, bandit.buckets)
    sources = sources_of(table)
    if sources and identity_of(bandit) in sources:
        raise CommandError(
            f"{path} was exported from {bandit.name} itself, so its rows would count twice; "
            "import it into another bandit, or go back to an earlier state with a backup"
        )
    with open_spool() as spool:
        checking = partial(on_progress, "Checking")
        contents = read_contents(table, layout, bandit.buckets, options.decimal, spool, checking)
        sender = Sender(
            bandit, table, layout, contents.totals, options.label, table.fingerprints(), sources
        )
        missing = sender.missing()

        # Only the missing parts need their arms: a rerun must not bring a forgotten arm back.
        known = {arm.name for arm in bandit.arms()}
        new = {a: at for a, at in contents.arms.items() if a in missing.arms and a not in known}
        if new and not options.add_arms:
            raise _unknown_arms(table, layout, new, known)
        new_arms, added = list(new), missing.trials
        if not options.dry_run:
            try:
                for start in range(0, len(new_arms), _ARMS_A_CALL):
                    bandit.add_arms(new_arms[start : start + _ARMS_A_CALL])
                added = sender.send(missing, partial(on_progress, "Sending"))
            except (UnavailableError, OverloadedError, LimitExceededError) as error:
                advice = "run the same command again, and it will add only what is missing"
                raise CommandError(f"{error}\nThe import stopped part way; {advice}") from error
    return Summary(
        contents.rows,
        [table.columns[column] for column in layout.context],
        contents.trials,
        contents.successes,
        new_arms,
        added,
        missing.from_another_file,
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
