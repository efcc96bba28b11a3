"""Carries arms' states through an export, so that an import does not bring retired arms back."""

from collections.abc import Collection

from betabucket import ArmState, Bandit
from betabucket_cli.exporting.columns import ARM_STATE, is_export
from betabucket_cli.tables.table import Table
from betabucket_cli.wording import listed, quoted


def inactive_arms(table: Table, arm_column: int) -> dict[str, ArmState]:
    """An export's arms that are not active. No call makes a graduate, so that is retired."""
    if not (is_export(table) and table.has(ARM_STATE)):
        return {}
    column = table.column(ARM_STATE)
    inactive: dict[str, ArmState] = {}
    for arm, text in table.rows([arm_column, column]):
        try:
            state = ArmState(text.strip().lower() or ArmState.ACTIVE)
        except ValueError:
            problem = f"{quoted(text)} is none of {listed(list(map(str, ArmState)))}"
            raise table.error(problem, column) from None
        if state != ArmState.ACTIVE:
            inactive[table.name(arm)] = state if state == ArmState.PAUSED else ArmState.RETIRED
    return inactive


def add_arms_as_they_were(
    bandit: Bandit, arms: Collection[str], inactive: dict[str, ArmState]
) -> None:
    bandit.add_arms(arms)
    moves = {ArmState.PAUSED: bandit.pause_arms, ArmState.RETIRED: bandit.retire_arms}
    for state, move in moves.items():
        if moved := [arm for arm in arms if inactive.get(arm) == state]:
            move(moved)
