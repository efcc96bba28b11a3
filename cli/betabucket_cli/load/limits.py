"""Whether the figures say more about the generator than about the server."""

from betabucket_cli.load.measures import Measures
from betabucket_cli.load.plan import Plan

# The threads of a Python process share one core, and queue for it well before it is full.
_BUSY_SHARE_OF_A_CORE = 0.8
_NOTICEABLE_HICCUP_MS = 2.0
_NOTICEABLE_SHARE_HELD = 0.01


def cpu_share(measures: Measures) -> float:
    return measures.cpu_seconds / measures.seconds


def generator_limits(measures: Measures) -> list[str]:
    """The ways in which the generator was seen to be the limit."""
    limits = []
    if (share := cpu_share(measures)) >= _BUSY_SHARE_OF_A_CORE:
        limits.append(
            f"A worker process used {share:.0%} of a core, so the server may be able to do more. "
            "Raise --processes, on a machine with cores to spare."
        )
    hiccup = measures.hiccups.milliseconds().get("p99", 0)
    latency = measures.selects.latencies.milliseconds().get("p99", 0)
    if hiccup > max(_NOTICEABLE_HICCUP_MS, latency / 4):
        limits.append(
            f"Its own threads ran up to {hiccup:,.1f} ms late (p99), which is in the latencies. "
            "Run it on a machine that is otherwise idle."
        )
    return limits


def shortage_of_callers(plan: Plan, measures: Measures) -> str | None:
    """This alone does not say whose fault it was."""
    if measures.held_rounds <= _NOTICEABLE_SHARE_HELD * measures.rounds:
        return None
    return (
        f"{measures.held_rounds / measures.rounds:.0%} of the selects fell due while all "
        f"{plan.concurrency * plan.processes:,} callers were busy, and their wait is in the "
        "latencies. If a higher --concurrency cures it, the generator was the limit."
    )
