"""`betabucket apply`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import typer

from betabucket_cli.configuration.declarations import read_declarations
from betabucket_cli.configuration.plan import Plan, describe_buckets, describe_setting, make_plan
from betabucket_cli.connection import Connection
from betabucket_cli.console import JsonFlag, print_result, say
from betabucket_cli.wording import listed
from betabucket_server.analysis.wording import counted

_HEADINGS = {"create": "+ {}: new", "change": "~ {}: differs", "none": "= {}: up to date"}


def command(
    connection: Connection,
    file: Annotated[Path, typer.Argument(help="A TOML file with a table for each bandit.")],
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show the difference, and change nothing.")
    ] = False,
    as_json: JsonFlag = False,
) -> None:
    """Create the bandits that a file declares, or bring them into line. Nothing is deleted."""
    declarations = read_declarations(file)
    with connection.client() as client:
        plans = [make_plan(client, declaration) for declaration in declarations]
        for plan in plans:
            if not dry_run:
                plan.carry_out(client)
            if not as_json:
                say("\n    ".join(_in_words(plan)))
    differing = sum(plan.action != "none" for plan in plans)
    count = counted(differing, "bandit")
    outcome = f"Dry run: {count} would change." if dry_run else f"Applied to {count}."
    bandits = {plan.declaration.name: _as_data(plan) for plan in plans}
    figures = {"dry_run": dry_run, "bandits": bandits}
    print_result(as_json, figures, outcome if differing else "No changes.")


def _in_words(plan: Plan) -> Iterator[str]:
    yield _HEADINGS[plan.action].format(plan.declaration.name)
    if plan.live is None:
        yield f"buckets: {describe_buckets(plan.declaration.buckets)}"
    for name, values in plan.changes.items():
        old, new = (describe_setting(name, value) for value in values)
        yield f"{name}: {new}" if plan.live is None else f"{name}: {old} -> {new}"
    if plan.new_arms:
        yield f"new arms: {listed(plan.new_arms)}"
    if plan.undeclared_arms and plan.declaration.arms:
        yield f"arms that are not in the file, and are kept: {listed(plan.undeclared_arms)}"


def _as_data(plan: Plan) -> dict[str, Any]:
    return {
        "action": plan.action,
        "settings": {name: {"from": old, "to": new} for name, (old, new) in plan.changes.items()},
        "new_arms": plan.new_arms,
        "undeclared_arms": plan.undeclared_arms,
    }
