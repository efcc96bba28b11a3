"""The figures of a simulation, as data and as a table."""

from collections.abc import Mapping

from msgspec import Struct

from betabucket_cli.console import out, plain_table, printable
from betabucket_cli.simulation.play import Outcome, margin
from betabucket_cli.simulation.sweeps import Sweep
from betabucket_cli.simulation.world import World
from betabucket_server.analysis.wording import counted


class Result(Struct):
    policy: str
    regret: float
    interval: tuple[float, float] | None  # 95%, for the mean
    standard_deviation: float | None  # between runs
    reward_rate: float
    regrets: list[float]  # of each run


class Verdict(Struct):
    setting: str
    best: str
    as_good: list[str]


class Summary(Struct):
    arms: int
    contexts: int
    decisions: int
    batch: int
    runs: int
    seed: int
    results: list[Result]  # the least regret first
    sweep: Verdict | None

    @property
    def title(self) -> str:
        counts = {"arm": self.arms, "context": self.contexts, "run": self.runs}
        sizes = ", ".join(counted(count, noun) for noun, count in counts.items())
        return f"{sizes} of {counted(self.decisions, 'decision')}, updates every {self.batch:,}"


def summarise(
    outcomes: Mapping[str, Outcome], world: World, runs: int, seed: int, sweep: Sweep | None
) -> Summary:
    results = [_result(name, outcome, world) for name, outcome in outcomes.items()]
    results.sort(key=lambda result: result.regret)
    verdict = None if sweep is None else Verdict(sweep.setting, *sweep.verdict(outcomes))
    sizes = world.arms, world.contexts, world.decisions, world.batch
    return Summary(*sizes, runs, seed, results, verdict)


def _result(name: str, outcome: Outcome, world: World) -> Result:
    regret, half = outcome.regret, margin(outcome.regrets)
    return Result(
        policy=name,
        regret=regret,
        interval=None if half is None else (max(regret - half, 0.0), regret + half),
        standard_deviation=None if half is None else float(outcome.regrets.std(ddof=1)),
        reward_rate=float(outcome.rewards.mean()) / world.decisions,
        regrets=outcome.regrets.tolist(),
    )


def print_summary(summary: Summary) -> None:
    table = plain_table("policy", ">regret", ">95% interval", ">reward rate")
    for result in summary.results:
        interval = "{:,.1f} to {:,.1f}".format(*result.interval) if result.interval else ""
        name = printable(result.policy)
        table.add_row(name, f"{result.regret:,.1f}", interval, f"{result.reward_rate:.2%}")
    out.print(summary.title, end="\n\n", soft_wrap=True)
    out.print(table)
    if (verdict := summary.sweep) is not None:
        close = ", ".join(verdict.as_good)
        doubt = f"; these runs cannot tell it from {close}" if close else ""
        out.print()
        out.print(printable(f"{verdict.setting}={verdict.best} did best{doubt}."), soft_wrap=True)
