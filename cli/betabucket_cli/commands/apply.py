"""`betabucket apply`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import typer

from betabucket import Features, Segments
from betabucket_cli.configuration.declarations import read_declarations
from betabucket_cli.configuration.plan import (
    Plan,
    describe_buckets,
    describe_setting,
    feature_kinds,
    make_plan,
)
from betabucket_cli.connection import Connection
from betabucket_cli.console import JsonFlag, print_result, say
from betabucket_cli.wording import listed, quoted
from betabucket_server.analysis.wording import counted

_HEADINGS = {"create": "+ {}: new", "change": "~ {}: differs", "none": "= {}: up to date"}
_ARMS_SHOWN = 12


def command(
    connection: Connection,
    file: Annotated[Path, typer.Argument(help="A TOML file with a table for each bandit.")],
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show the difference, and change nothing.")
    ] = False,
    as_json: JsonFlag = False,
) -> None:
    """Create the bandits that a file declares, or bring them into line. No count is deleted."""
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
        if name == "buckets":
            of_segments = isinstance(values[0], Segments)
            yield from _segment_changes(*values) if of_segments else _feature_changes(*values)
            continue
        old, new = (describe_setting(name, value) for value in values)
        yield f"{name}: {new}" if plan.live is None else f"{name}: {old} -> {new}"
    for old, new in plan.renamed.items():
        yield f"renamed arm: {quoted(old)} -> {quoted(new)}"
    if plan.reopened:
        yield f"reopened arms: {listed(plan.reopened)}"
    if plan.new_arms:
        yield f"new arms: {listed(plan.new_arms)}"
    for arm, features in list(plan.arm_changes.items())[:_ARMS_SHOWN]:
        old, new = map(_describe_arm, features)
        yield f"arm {quoted(arm)}: " + (new if arm in plan.new_arms else f"{old} -> {new}")
    if (more := len(plan.arm_changes) - _ARMS_SHOWN) > 0:
        yield f"and the features of {counted(more, 'more arm')}"
    if plan.undeclared_arms and plan.declaration.arms:
        yield f"arms that are not in the file, and are kept: {listed(plan.undeclared_arms)}"


def _segment_changes(present: Segments, declared: Segments) -> Iterator[str]:
    had = set(present.names or ())
    if added := [name for name in declared.names or () if name not in had]:
        yield f"new segments: {listed(added)}"
    if declared.other != present.other:
        yield f"any other segment goes to {quoted(declared.other)}"


def _feature_changes(present: Features, declared: Features) -> Iterator[str]:
    old, new = feature_kinds(present), feature_kinds(declared)
    if added := [feature for feature in new if feature not in old]:
        yield f"new features: {listed(added, str)}"
    if dropped := [feature for feature in old if feature not in new]:
        yield f"dropped features, whose effects are forgotten: {listed(dropped, str)}"


def _describe_arm(features: dict[str, str]) -> str:
    pairs = [f"{name} = {quoted(text)}" for name, text in sorted(features.items())]
    return ", ".join(pairs) or "no features"


def _from_and_to(changes: dict[str, tuple[Any, Any]]) -> dict[str, dict[str, Any]]:
    return {name: {"from": old, "to": new} for name, (old, new) in changes.items()}


def _as_data(plan: Plan) -> dict[str, Any]:
    return {
        "action": plan.action,
        "settings": _from_and_to(plan.changes),
        "new_arms": plan.new_arms,
        "renamed_arms": plan.renamed,
        "reopened_arms": plan.reopened,
        "undeclared_arms": plan.undeclared_arms,
        "arm_features": _from_and_to(plan.arm_changes),
    }
