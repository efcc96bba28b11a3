"""The options of `betabucket import`."""

from dataclasses import dataclass
from typing import Annotated

import typer

from betabucket_cli.console import CommandError
from betabucket_cli.tables.options import ReadingOptions, column_option


@dataclass(frozen=True)
class ImportOptions(ReadingOptions):
    arm: Annotated[str, column_option("The arm's name.")] = "arm"
    id: Annotated[
        str | None, column_option("A decision's id, in place of its arm and context.")
    ] = None
    reward: Annotated[str | None, column_option("From 0 to 1, where each row is one trial.")] = None
    trials: Annotated[str | None, column_option("A count, where each row is many trials.")] = None
    successes: Annotated[str | None, column_option("The sum of those trials' rewards.")] = None
    value: Annotated[
        str | None, column_option("What the row's rewards earned, such as revenue.")
    ] = None
    segment: Annotated[str | None, column_option("The segment, or a hash bucket's number.")] = None
    time: Annotated[str | None, column_option("When it happened: ISO 8601, or epoch seconds.")] = (
        None
    )
    without: Annotated[
        list[str] | None,
        column_option(
            "A feature of Features that is missing from the whole file; repeat for more."
        ),
    ] = None
    add_arms: Annotated[bool, typer.Option("--add-arms", help="Add arms that are new.")] = False
    undo: Annotated[
        bool, typer.Option("--undo", help="Take back the import that these options made.")
    ] = False
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Check, and add nothing.")] = False
    label: Annotated[
        str, typer.Option(help="Count this apart from a like import under another label.")
    ] = ""

    def __post_init__(self) -> None:
        super().__post_init__()
        given = [name is not None for name in (self.reward, self.trials, self.successes)]
        if given not in ([True, False, False], [False, True, True], [False, False, False]):
            raise CommandError("give either --reward, or both --trials and --successes")
        if self.id is not None:
            self._check_with_ids()

    def _check_with_ids(self) -> None:
        if self.undo:
            raise CommandError(
                "--undo does not go with --id, since a decision's earlier reward is not kept; "
                "to take the decisions out altogether, use betabucket retract"
            )
        if self.value is not None and self.time is None:
            raise CommandError("give --time with --value, or a rerun could undo a later total")
        for name in ("arm", "trials", "segment", "without", "add_arms", "label"):
            if getattr(self, name) != getattr(ImportOptions, name):
                problem = "a row is one decision, which has its arm and context and counts once"
                raise CommandError(f"leave --{name.replace('_', '-')} out: with --id, {problem}")

    @property
    def named_columns(self) -> list[str]:
        """With an id, they are in the order of `update`'s arguments."""
        reward = self.reward or (None if self.id is None else "reward")
        named = (
            self.arm if self.id is None else self.id,
            reward,
            self.trials,
            self.successes,
            self.segment,
            self.value,
            self.time,
        )
        return [name for name in named if name is not None]
