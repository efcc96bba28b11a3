"""The figures of a simulation, as data and as a table."""

from dataclasses import dataclass

from betabucket_cli.console import out, plain_table, printable, say
from betabucket_cli.simulation.play import Outcome, margin
from betabucket_cli.simulation.sweeps import Verdict
from betabucket_cli.simulation.world import World
from betabucket_server.analysis.wording import counted


@dataclass(frozen=True)
class Result:
    policy: str
    regret: float
    interval: tuple[float, float] | None  # 95%, for the mean
    standard_deviation: float | None  # between runs
    reward_rate: float
    regrets: list[float]  # of each run


def result_of(name: str, outcome: Outcome, world: World) -> Result:
    regret, half = outcome.regret, margin(outcome.regrets)
    return Result(
        policy=name,
        regret=regret,
        interval=None if half is None else (max(regret - half, 0.0), regret + half),
        standard_deviation=None if half is None else float(outcome.regrets.std(ddof=1)),
        reward_rate=float(outcome.rewards.mean()) / world.decisions,
        regrets=outcome.regrets.tolist(),
    )


def title_of(world: World, runs: int) -> str:
    counts = {"arm": world.arms, "context": world.contexts, "run": runs}
    sizes = ", ".join(counted(count, noun) for noun, count in counts.items())
    return f"{sizes} of {counted(world.decisions, 'decision')}, updates every {world.batch:,}"


def print_summary(title: str, results: list[Result], verdict: Verdict | None) -> None:
    table = plain_table("policy", ">regret", ">95% interval", ">reward rate")
    for result in results:
        interval = "{:,.1f} to {:,.1f}".format(*result.interval) if result.interval else ""
        name = printable(result.policy)
        table.add_row(name, f"{result.regret:,.1f}", interval, f"{result.reward_rate:.2%}")
    say(f"{title}\n")
    out.print(table)
    if verdict is not None:
        close = ", ".join(verdict.as_good)
        doubt = f"; these runs cannot tell it from {close}" if close else ""
        say(f"\n{verdict.setting}={verdict.best} did best{doubt}.")
