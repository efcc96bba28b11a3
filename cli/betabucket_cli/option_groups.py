"""Lets a command take a dataclass of options, so that each option is declared once, as a field."""

import functools
from collections.abc import Callable
from dataclasses import is_dataclass
from inspect import Parameter, Signature, signature
from typing import Any


def with_option_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer the fields of each dataclass parameter, and hand the command the dataclass."""
    groups: dict[str, type] = {}
    shown: list[Parameter] = []
    for name, parameter in signature(command).parameters.items():
        if isinstance(group := parameter.annotation, type) and is_dataclass(group):
            groups[name] = group
            shown += signature(group).parameters.values()
        else:
            shown.append(parameter)

    @functools.wraps(command)
    def run(**given: Any) -> None:
        built = {
            name: group(**{field: given.pop(field) for field in signature(group).parameters})
            for name, group in groups.items()
        }
        command(**built, **given)

    vars(run)["__signature__"] = Signature([each.replace(kind=each.KEYWORD_ONLY) for each in shown])
    run.__annotations__ = {each.name: each.annotation for each in shown}
    return run
