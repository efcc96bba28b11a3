"""An analysis in the terminal."""

import math
from collections.abc import Iterator, Sequence

from rich.console import Group, RenderableType, group
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from betabucket import Analysis, BucketStatus
from betabucket.analysis import BucketFigures, Lift
from betabucket_cli.console import plain_table, printable
from betabucket_cli.report import facts
from betabucket_server.analysis.wording import percent

ARMS_SHOWN = 30
_STYLES = {BucketStatus.SETTLED: "green", BucketStatus.LEARNING: "", BucketStatus.STARVED: "dim"}


def overview(analyses: Sequence[Analysis]) -> RenderableType:
    """A line for each bandit."""
    if not analyses:
        return Text("This server has no bandits yet. Create one with `betabucket apply`.")
    table = plain_table("Bandit", ">Arms", ">Trials", ">Rate", ">Settled", ">Lift", "Warnings")
    for analysis in analyses:
        summary, lift = analysis.summary, analysis.summary.lift
        warnings = "\n".join(finding.title for finding in analysis.findings if finding.warning)
        table.add_row(
            analysis.bandit.name,
            f"{summary.arms:,}",
            f"{summary.trials:,}",
            _rate(summary.successes, summary.trials),
            f"{summary.settled:,} of {summary.buckets:,}",
            percent(lift.lift, "+") if lift and lift.lift is not None and lift.credible else "–",
            Text(warnings, "yellow"),
        )
    return table


@group()
def bandit_view(analysis: Analysis) -> Iterator[RenderableType]:
    set_up = printable(" · ".join(facts.set_up(analysis)))
    yield Text.assemble((analysis.bandit.name, "bold"), (f"  {set_up}\n", "dim"))
    for finding in analysis.findings:
        mark, style = ("! ", "bold yellow") if finding.warning else ("• ", "bold")
        yield Text(mark + printable(finding.title), style)
        yield Padding(
            Text.assemble(printable(finding.detail), (f" {finding.advice}", "dim")), (0, 2)
        )
    grid = Table.grid(padding=(0, 2))
    for fact in facts.key_facts(analysis):
        grid.add_row(fact.label, Text(fact.value, "bold", justify="right"), Text(fact.note, "dim"))
    yield Padding(grid, (1, 0))
    if len(analysis.buckets) > 1 or analysis.summary.buckets > 1:
        yield _buckets(analysis)
    elif analysis.buckets:
        yield _arms(analysis)


def _buckets(analysis: Analysis) -> Table:
    noun, lifted = facts.bucket_noun(analysis), analysis.summary.lift is not None
    table = plain_table(noun.title(), ">Trials", ">Rate", "Status", "Leader", ">P(best)")
    if lifted:
        table.add_column("Lift", justify="right")
    for each in analysis.buckets:
        starved = each.status is BucketStatus.STARVED
        table.add_row(
            _name(each.bucket),
            f"{each.trials:,}",
            _rate(each.successes, each.trials),
            Text(each.status, _STYLES[each.status]),
            "–" if starved else _name(each.leader or "–") + Text(" *" * each.differs, "bold"),
            "–" if starved else _chance(each.probability_best),
            *([_lift(each.lift)] if lifted else []),
        )
    notes = [f"Add --segment for the arms of one {noun}."]
    if len(analysis.buckets) < analysis.summary.buckets:
        notes.insert(0, f"The busiest {len(analysis.buckets)} of {analysis.summary.buckets:,}.")
    if any(each.differs for each in analysis.buckets):
        notes.append("* Credibly beats the overall leader here.")
    table.caption = " ".join(notes)
    return table


def bucket_view(analysis: Analysis) -> RenderableType:
    (bucket,) = analysis.buckets
    place = f"{analysis.bandit.name}, {facts.bucket_noun(analysis)} {bucket.bucket}"
    lines = [Text(printable(place), "bold"), Text(printable(_verdict(bucket, analysis)))]
    if bucket.lift and bucket.lift.lift is not None:
        lift = f"{percent(bucket.lift.lift, '+')} (95% interval {facts.interval(bucket.lift)})"
        lines.append(Text(f"Lift over control: {lift}."))
    lines += [Text(f"Seen here: {printable(context)}", "dim") for context in bucket.contexts]
    lines += [Text(f"! {each.title}", "yellow") for each in analysis.findings if each.warning]
    return Group(*lines, "", _arms(analysis))


def _verdict(bucket: BucketFigures, analysis: Analysis) -> str:
    compared = [cell.arm for cell in analysis.cells if not math.isnan(cell.probability_best)]
    if not compared:
        return "There are no arms to compare here."
    if len(compared) == 1:
        return f"“{compared[0]}” has no rival here."
    if bucket.status is BucketStatus.STARVED or bucket.leader is None:
        recent = "recent " if analysis.bandit.settings.half_life else ""
        return f"There is too little {recent}data to compare the arms."
    if bucket.status is BucketStatus.SETTLED:
        return f"Settled: “{bucket.leader}” wins."
    return f"Still learning: “{bucket.leader}” leads, but not yet beyond chance."


def _arms(analysis: Analysis) -> Table:
    table = plain_table(
        "Arm", ">Trials", ">Pending", ">Estimate", ">95% interval", ">P(best)", ">Exp. loss"
    )
    for cell in analysis.cells[:ARMS_SHOWN]:
        compared = not math.isnan(cell.probability_best)
        estimate = percent(cell.rate), f"{percent(cell.low)} to {percent(cell.high)}"
        table.add_row(
            _name(cell.arm),
            f"{cell.trials:,}",
            f"{cell.pending:,}",
            *(estimate if compared or cell.trials else ("–", "–")),
            _chance(cell.probability_best) if compared else "–",
            f"{100 * cell.expected_loss:.3f} pt" if compared else "–",
            style=None if compared else "dim",
        )
    if len(analysis.cells) > ARMS_SHOWN:
        table.caption = f"The likeliest {ARMS_SHOWN} arms. --json has the rest."
    return table


def _name(name: str | int) -> Text:
    return Text(printable(str(name)))


def _rate(successes: float, trials: float) -> str:
    return percent(successes / trials) if trials else "–"


def _chance(chance: float | None) -> str:
    if chance is None:
        return "–"
    return ">99.9%" if chance > 0.999 else "<0.1%" if chance < 0.001 else f"{chance:.1%}"


def _lift(lift: Lift | None) -> Text:
    if lift is None or lift.lift is None:
        return Text("–")
    return Text(facts.interval(lift), "bold" if lift.credible else "dim")
