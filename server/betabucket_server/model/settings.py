"""A bandit's prior and settings. Each setting is declared here, once.

To add one, give it a field in the proto's `Settings` and a line below, and run `make protos`.
Checks, the wire, the clients and `betabucket apply` follow. Its type is a float, an int, a bool,
a str, a Literal of the lower-case names of an enum in the proto, or `PositionWeights`.
"""

from collections.abc import Collection
from typing import Annotated, Any, Literal, get_args, get_origin, get_type_hints

from msgspec import Struct, structs

from betabucket_server.model import limits
from betabucket_server.model.errors import Invalid

DAY = 86_400.0
CENTURY = 36_525 * DAY
SMALLEST_SHAPE = 0.01
LEAST_WEIGHT, MOST_WEIGHT = 0.001, 10.0

PositionWeights = Literal["learned", "equal"] | tuple[float, ...]


class Prior(Struct, frozen=True):
    alpha: float = 1.0
    beta: float = 1.0
    learned: bool = False

    def check(self) -> None:
        if not all(SMALLEST_SHAPE <= shape <= limits.COUNT for shape in (self.alpha, self.beta)):
            raise Invalid("prior", f"{self} is out of range; use an α and β from 0.01 to 1e12")

    def __str__(self) -> str:
        return "learned" if self.learned else f"Beta({self.alpha}, {self.beta})"


class Setting(Struct, frozen=True):
    """What is declared of a setting, besides its name, type and default."""

    doc: str
    range: tuple[float, float] | None = None
    changeable: bool = True  # while the bandit runs
    since: int = 1  # the first version of the stored format that knows it
    former_default: Any = None  # which bandits that an earlier release created may have
    # These two are read from the type, but for the kind of a `Duration`.
    kind: str = ""
    choices: tuple[str, ...] = ()


class Duration(Setting, frozen=True):
    """Seconds, which callers may also give as a timedelta, or in a file as "30m"."""

    kind: str = "duration"


class Settings(Struct, frozen=True):
    """None is off. Every field is stored, by name. One that a store lacks has its default."""

    prior: Annotated[Prior, Setting("The prior of every arm that has none of its own.")] = Prior()
    update_horizon: Annotated[
        float,
        Duration(
            "How long an id can be updated, once any window closes.",
            (0.001, 30 * DAY),
            former_default=DAY,
        ),
    ] = 3 * DAY  # A file of yesterday's outcomes is up to two days old, and may be a day late.
    attribution_window: Annotated[
        float | None, Duration("How long an outcome is held before it is learned.", (1, 30 * DAY))
    ] = None
    silence: Annotated[
        Literal["failure", "ignore"], Setting("With a window, what a decision with no update is.")
    ] = "failure"
    half_life: Annotated[
        float | None,
        Duration("The time in which evidence loses half its weight.", (0.001, CENTURY)),
    ] = None
    max_arm_share: Annotated[
        float, Setting("The largest share of explored decisions that one arm gets.", (1e-6, 1))
    ] = 1.0
    exploration_ratio: Annotated[
        float, Setting("The share of requests that are not in the control group.", (0, 1))
    ] = 1.0
    graduate_after: Annotated[
        int | None, Setting("An arm graduates after this many exposures.", (1, limits.COUNT))
    ] = None
    max_arm_age: Annotated[
        float | None, Duration("An arm graduates this long after it was added.", (0.001, CENTURY))
    ] = None
    forget_after: Annotated[
        float | None, Duration("When idle segments and former arms are erased.", (0.001, CENTURY))
    ] = None
    protected_slots: Annotated[
        int, Setting("How many leading positions a rerank never touches.", (0, limits.LISTED_NAMES))
    ] = 4
    max_explored: Annotated[
        int, Setting("The most items that a rerank puts in or moves up.", (0, limits.TOP))
    ] = 1
    goal: Annotated[
        Literal["rate", "value"],
        Setting("What arms compete on: the chance of a reward, or that times its value.", since=2),
    ] = "rate"
    position_weights: Annotated[
        PositionWeights,
        Setting("What a failure at each place of a list weighs.", since=2, kind="weights"),
    ] = "learned"
    sticky_for: Annotated[
        float | None, Duration("How long a unit keeps its decision.", (0.001, 366 * DAY), since=2)
    ] = None

    def check(self) -> None:
        self.prior.check()
        _check_weights(self.position_weights)
        for name, setting in DECLARED.items():
            if setting.range and (value := getattr(self, name)) is not None:
                low, high = setting.range
                if not low <= value <= high:
                    raise Invalid(name, f"{value} is out of range; use {low:.12g} to {high:.12g}")

    def check_change_from(self, old: "Settings") -> None:
        self.check()
        for name in self.differences(old):
            if not DECLARED[name].changeable:
                raise Invalid(name, "it is fixed when a bandit is created; create another bandit")

    def differences(self, other: "Settings") -> list[str]:
        return [name for name in FIELDS if getattr(self, name) != getattr(other, name)]

    def describes(self, stored: "Settings", left_out: Collection[str]) -> bool:
        """Whether they are equal, but for former defaults of the settings that were left out."""
        former = {name: DECLARED[name].former_default for name in left_out}
        return all(
            former.get(name) is not None and former[name] == getattr(stored, name)
            for name in self.differences(stored)
        )

    @property
    def format_version(self) -> int:
        """The lowest version of the stored format that can hold these settings."""
        return max((DECLARED[name].since for name in self.differences(Settings())), default=1)

    @property
    def sticks(self) -> bool:
        """A ratio of 0 switches the bandit off at once, even for the units that hold decisions."""
        return self.sticky_for is not None and self.exploration_ratio > 0

    @property
    def silence_fails(self) -> bool:
        return self.attribution_window is not None and self.silence == "failure"

    @property
    def counts_when_issued(self) -> bool:
        """Whether a select must write its exposures before it answers."""
        needed = self.attribution_window is not None or self.graduate_after is not None
        return needed and self.silence == "failure"


def _check_weights(weights: PositionWeights) -> None:
    if isinstance(weights, str):
        return
    limits.within("position_weights", len(weights), limits.TOP, "places", "give fewer")
    for weight in weights:
        if not LEAST_WEIGHT <= weight <= MOST_WEIGHT:
            text = f"{weight} is out of range; use {LEAST_WEIGHT:g} to {MOST_WEIGHT:g}"
            raise Invalid("position_weights", text)


_KINDS = {Prior: "prior", float: "number", int: "whole", bool: "flag", str: "text"}


def _with_kind(hint: Any, setting: Setting) -> Setting:
    if type(None) in get_args(hint):
        hint = get_args(hint)[0]
    if get_origin(hint) is Literal:
        return structs.replace(setting, kind="choice", choices=get_args(hint))
    return structs.replace(setting, kind=setting.kind or _KINDS[hint])


DECLARED = {
    name: _with_kind(*get_args(annotated))
    for name, annotated in get_type_hints(Settings, include_extras=True).items()
}
FIELDS = Settings.__struct_fields__
