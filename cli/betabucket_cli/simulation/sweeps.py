"""One setting tried at several values, and the verdict on them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Self

from betabucket_cli.configuration.durations import parse_duration
from betabucket_cli.console import CommandError
from betabucket_cli.simulation.contenders import Contender, Setup
from betabucket_cli.simulation.options import PolicyName
from betabucket_cli.simulation.play import Outcome, margin
from betabucket_cli.simulation.world import World
from betabucket_cli.wording import quoted, suggestion
from betabucket_server.model.settings import Prior, Settings


def _seconds(text: str) -> float:
    return parse_duration(text) or float(text)


_READERS: dict[str, Callable[[str], float]] = {
    "half_life": _seconds,
    "attribution_window": _seconds,
    "max_arm_share": float,
    "exploration_ratio": float,
    "graduate_after": int,
}
SETTINGS = ("buckets", "prior_strength", *_READERS)


@dataclass(frozen=True)
class Sweep:
    setting: str
    values: tuple[str, ...]  # as the user wrote them

    @classmethod
    def parse(cls, text: str) -> Self:
        setting, _, listed = text.partition("=")
        setting = setting.strip().replace("-", "_")
        values = tuple(dict.fromkeys(value.strip() for value in listed.split(",")))
        if setting not in SETTINGS:
            advice = suggestion(setting, SETTINGS)
            raise CommandError(f"--sweep: {quoted(setting)} cannot be swept; {advice}")
        if len(values) < 2:
            raise CommandError(f"--sweep: give two or more values, as in {setting}=10,100")
        return cls(setting, values)

    def label(self, value: str) -> str:
        return f"{self.setting}={value}"

    def contenders(self, setup: Setup, world: World) -> list[Contender]:
        return [
            Contender(PolicyName.THOMPSON, self._applied(value, setup, world), self.label(value))
            for value in self.values
        ]

    def _applied(self, value: str, setup: Setup, world: World) -> Setup:
        try:
            if self.setting == "buckets":
                return setup.hashed_into(int(value), world)
            if self.setting == "prior_strength":
                return setup.with_settings(prior=_at_strength(setup.settings.prior, float(value)))
            off = getattr(Settings(), self.setting)
            amount = off if value == "none" else _READERS[self.setting](value)
            return setup.with_settings(**{self.setting: amount})
        except ValueError:
            problem = f"{quoted(value)} is not a value for {self.setting}"
            raise CommandError(f"--sweep: {problem}") from None

    def verdict(self, outcomes: Mapping[str, Outcome]) -> tuple[str, list[str]]:
        """Return the value with the least regret, and those that the runs cannot tell from it.

        Every value was played with the same random numbers, so the test is a paired one.
        """
        regrets = {value: outcomes[self.label(value)].regrets for value in self.values}
        best = min(regrets, key=lambda value: regrets[value].mean())
        gaps = {value: regrets[value] - regrets[best] for value in self.values if value != best}
        bounds = {value: margin(gap) for value, gap in gaps.items()}
        return best, [
            value for value, bound in bounds.items() if bound is None or gaps[value].mean() <= bound
        ]


def _at_strength(prior: Prior, strength: float) -> Prior:
    if prior.learned:
        raise CommandError("--sweep: a learned prior sets its own strength; give a fixed --prior")
    scale = strength / (prior.alpha + prior.beta)
    return Prior(prior.alpha * scale, prior.beta * scale)
