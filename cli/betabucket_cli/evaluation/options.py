"""The options of `betabucket evaluate`, which are the keywords of `evaluate` in Python."""

from collections.abc import Collection
from dataclasses import dataclass, fields
from typing import Annotated, Any

import typer

from betabucket_cli.console import CommandError
from betabucket_cli.report.time_options import TimeOptions
from betabucket_cli.tables.options import ReadingOptions, column_option


def _of_our_log(text: str) -> Any:
    return typer.Option(help=text, rich_help_panel="A server's decision log")


@dataclass(frozen=True)
class EvaluationOptions(TimeOptions, ReadingOptions):
    reward: Annotated[str, column_option("What was earned. In our log, reward or value.")] = (
        "reward"
    )
    arm: Annotated[str, column_option("The arm that was shown.")] = "arm"
    probability: Annotated[str, column_option("The chance that it had.")] = "probability"
    id: Annotated[str | None, column_option("What must not repeat: id, unless ''.")] = None
    context: Annotated[
        list[str] | None, column_option("What rewards differ by; repeat for more.")
    ] = None
    segment: Annotated[str | None, column_option("For bandit:NAME, the segment.")] = None
    predicted: Annotated[str | None, column_option("Your model's reward for the arm shown.")] = None
    policy_predicted: Annotated[str | None, column_option("The same for the policy.")] = None
    bandit: Annotated[str | None, _of_our_log("Whose decisions, if it holds several.")] = None
    silence: Annotated[
        str | None, _of_our_log("What a decision with no update is: failure or ignore.")
    ] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if (self.predicted is None) != (self.policy_predicted is None):
            raise CommandError("give both --predicted and --policy-predicted, or neither")
        if self.silence not in (None, "failure", "ignore"):
            raise CommandError("--silence is either failure or ignore")

    def check_for(self, is_our_log: bool) -> None:
        """Refuse an option that would otherwise do nothing."""
        of_our_log: Collection[str] = ("bandit", "silence", "since", "until")
        for field in fields(self):
            is_given = getattr(self, field.name) != field.default
            if is_given and field.name != "reward" and (field.name in of_our_log) != is_our_log:
                use = "a file or a table" if is_our_log else "the folder of serve --decision-log"
                raise CommandError(f"leave --{field.name.replace('_', '-')} out: it is for {use}")
