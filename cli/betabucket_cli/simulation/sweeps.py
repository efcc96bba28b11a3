"""One setting tried at several values, and the verdict on them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from betabucket_cli.configuration.durations import parse_duration
from betabucket_cli.console import CommandError
from betabucket_cli.simulation.contenders import Setup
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
class Verdict:
    setting: str
    best: str  # the value with the least regret, as the user wrote it
    as_good: list[str]  # those that the runs cannot tell from it


def swept_setups(sweep: str, setup: Setup, world: World) -> dict[str, Setup]:
    """From `SETTING=a,b`, the setups called `SETTING=a` and `SETTING=b`."""
    setting, _, listed = sweep.partition("=")
    setting = setting.strip().replace("-", "_")
    values = dict.fromkeys(value.strip() for value in listed.split(","))
    if setting not in SETTINGS:
        advice = suggestion(setting, SETTINGS)
        raise CommandError(f"--sweep: {quoted(setting)} cannot be swept; {advice}")
    if len(values) < 2:
        raise CommandError(f"--sweep: give two or more values, as in {setting}=10,100")
    return {f"{setting}={value}": _applied(setting, value, setup, world) for value in values}


def verdict_on(outcomes: Mapping[str, Outcome]) -> Verdict:
    """Every value was played with the same random numbers, so the test is a paired one."""
    setting = next(iter(outcomes)).partition("=")[0]
    regrets = {name.partition("=")[2]: outcome.regrets for name, outcome in outcomes.items()}
    best = min(regrets, key=lambda value: regrets[value].mean())
    gaps = {value: regrets[value] - regrets[best] for value in regrets if value != best}
    close = [at for at, gap in gaps.items() if (half := margin(gap)) is None or gap.mean() <= half]
    return Verdict(setting, best, close)


def _applied(setting: str, value: str, setup: Setup, world: World) -> Setup:
    try:
        if setting == "buckets":
            return setup.hashed_into(int(value), world)
        if setting == "prior_strength":
            return setup.with_settings(prior=_at_strength(setup.settings.prior, float(value)))
        amount = getattr(Settings(), setting) if value == "none" else _READERS[setting](value)
        return setup.with_settings(**{setting: amount})
    except ValueError:
        raise CommandError(f"--sweep: {quoted(value)} is not a value for {setting}") from None


def _at_strength(prior: Prior, strength: float) -> Prior:
    if prior.learned:
        raise CommandError("--sweep: a learned prior sets its own strength; give a fixed --prior")
    scale = strength / (prior.alpha + prior.beta)
    return Prior(prior.alpha * scale, prior.beta * scale)
