"""`betabucket arms`."""

import json
from dataclasses import asdict
from enum import StrEnum
from typing import Annotated

import typer
from rich.table import Table

from betabucket import Arm, Bandit, Segments
from betabucket_cli.connection import Connection
from betabucket_cli.console import CommandError, JsonFlag, out, plain_table, printable, say
from betabucket_cli.wording import listed, quoted, suggestion


class Action(StrEnum):
    LIST = "list"
    ADD = "add"
    PAUSE = "pause"
    RESUME = "resume"
    RETIRE = "retire"
    REOPEN = "reopen"
    RENAME = "rename"
    RESET = "reset"
    ADD_SEGMENT = "add-segment"


_METHODS = {
    Action.ADD: Bandit.add_arms,
    Action.PAUSE: Bandit.pause_arms,
    Action.RESUME: Bandit.resume_arms,
    Action.RETIRE: Bandit.retire_arms,
    Action.REOPEN: Bandit.reopen_arms,
    Action.RESET: Bandit.reset_arms,
}


def command(
    connection: Connection,
    bandit: Annotated[str, typer.Argument(help="The bandit's name.")],
    action: Annotated[
        Action,
        typer.Argument(
            metavar="[ACTION]",
            help="list, add, pause, resume, retire, reopen, rename, add-segment; or reset, which "
            "erases the arms' counts.",
        ),
    ] = Action.LIST,
    names: Annotated[
        list[str] | None, typer.Argument(help="Arms, or segments. For rename: OLD NEW.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """List a bandit's arms, or change some and show them as they then are."""
    names = names or []
    if action == Action.RENAME and len(names) != 2:
        raise CommandError("give the arm's name, and then its new one: rename OLD NEW")
    if action != Action.LIST and not names:
        raise CommandError(f"give at least one name after {action}")
    with connection.client() as client:
        handle = client.bandit(bandit)
        if action == Action.ADD_SEGMENT:
            _add_segments(handle, names, as_json)
            return
        if action == Action.RENAME:
            handle.rename_arm(*names)
            names = names[1:]
        elif action != Action.LIST:
            _METHODS[action](handle, names)
        arms = {arm.name: arm for arm in handle.arms()}
    for name in names:
        if name not in arms:
            raise CommandError(f"{bandit} has no arm {quoted(name)}; {suggestion(name, arms)}")
    shown = [arms[name] for name in dict.fromkeys(names or arms)]
    if as_json:
        print(json.dumps({"bandit": bandit, "arms": list(map(asdict, shown))}))
    else:
        out.print(_table(shown) if shown else f"{bandit} has no arms.")


def _add_segments(bandit: Bandit, names: list[str], as_json: bool) -> None:
    if not isinstance(rule := bandit.buckets, Segments):
        raise CommandError(f"{bandit.name} has features, not segments")
    if rule.names is None:
        raise CommandError(f"{bandit.name} has open segments, so any name is one already")
    rule = bandit.configure(buckets=Segments([*rule.names, *names], other=rule.other)).buckets
    assert isinstance(rule, Segments)
    if as_json:
        print(json.dumps({"bandit": bandit.name, "segments": rule.names, "other": rule.other}))
    else:
        say(f"{bandit.name} has the segments {listed(rule.names or ())}.")


def _table(arms: list[Arm]) -> Table:
    table = plain_table("arm", "state", ">exposures", ">trials", ">successes", ">pending")
    for arm in arms:
        counts = (arm.exposures, arm.trials, round(arm.successes, 2), arm.pending)
        table.add_row(printable(arm.name), arm.state, *(f"{count:,.15g}" for count in counts))
    return table
