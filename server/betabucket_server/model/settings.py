"""A bandit's prior and settings, and the values that they may take."""

from typing import Literal

from msgspec import Struct

from betabucket_server.model import limits
from betabucket_server.model.errors import Invalid

DAY = 86_400.0
CENTURY = 36_525 * DAY
SMALLEST_SHAPE = 0.01

_RANGES = {
    "update_horizon": (0.001, 30 * DAY),
    "attribution_window": (1, 30 * DAY),
    "half_life": (0.001, CENTURY),
    "max_arm_share": (1e-6, 1),
    "exploration_ratio": (0, 1),
    "graduate_after": (1, limits.COUNT),
    "max_arm_age": (0.001, CENTURY),
    "forget_after": (0.001, CENTURY),
    "protected_slots": (0, limits.LISTED_NAMES),
    "max_explored": (0, limits.TOP),
}


class Prior(Struct, frozen=True):
    alpha: float = 1.0
    beta: float = 1.0
    learned: bool = False

    def check(self) -> None:
        if not all(SMALLEST_SHAPE <= shape <= limits.COUNT for shape in (self.alpha, self.beta)):
            raise Invalid("prior", f"{self} is out of range; use an α and β from 0.01 to 1e12")

    def __str__(self) -> str:
        return "learned" if self.learned else f"Beta({self.alpha}, {self.beta})"


class Settings(Struct, frozen=True):
    """Durations are seconds, and None is off."""

    prior: Prior = Prior()
    update_horizon: float = DAY
    attribution_window: float | None = None
    silence: Literal["failure", "ignore"] = "failure"
    half_life: float | None = None
    max_arm_share: float = 1.0
    exploration_ratio: float = 1.0
    graduate_after: int | None = None
    max_arm_age: float | None = None
    forget_after: float | None = None
    protected_slots: int = 4
    max_explored: int = 1

    def check(self) -> None:
        self.prior.check()
        for name, (low, high) in _RANGES.items():
            value = getattr(self, name)
            if value is not None and not low <= value <= high:
                raise Invalid(name, f"{value} is out of range; use {low:.12g} to {high:.12g}")

    def differences(self, other: "Settings") -> list[str]:
        return [name for name in FIELDS if getattr(self, name) != getattr(other, name)]

    @property
    def silence_fails(self) -> bool:
        return self.attribution_window is not None and self.silence == "failure"

    @property
    def counts_when_issued(self) -> bool:
        """Whether a select must write its exposures before it answers."""
        needed = self.attribution_window is not None or self.graduate_after is not None
        return needed and self.silence == "failure"


FIELDS = Settings.__struct_fields__
