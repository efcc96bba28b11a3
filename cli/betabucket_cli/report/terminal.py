"""An analysis in the terminal."""

import math
from collections.abc import Iterator, Sequence

from rich.console import Group, RenderableType, group
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from betabucket import Analysis, BucketStatus
from betabucket.analysis import BucketFigures, Cell, Lift
from betabucket_cli.console import plain_table, printable
from betabucket_cli.report import facts
from betabucket_server.analysis.wording import amount, counted, percent, series

FEATURES_SHOWN = 20
_TIED_ARMS_NAMED = 4
_STYLES = {
    BucketStatus.SETTLED: "green",
    BucketStatus.TIED: "cyan",
    BucketStatus.LEARNING: "",
    BucketStatus.STARVED: "dim",
}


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
            f"{summary.settled:,} of {summary.buckets:,}" if summary.buckets else "–",
            percent(lift.lift, "+") if lift and lift.lift is not None and lift.credible else "–",
            Text(warnings, "yellow"),
        )
    if spans := [each.time_range for each in analyses if each.time_range]:
        table.caption = facts.covering(spans)
    return table


@group()
def bandit_view(analysis: Analysis, most_arms: int) -> Iterator[RenderableType]:
    set_up = printable(" · ".join(facts.set_up(analysis)))
    yield Text.assemble((analysis.bandit.name, "bold"), (f"  {set_up}", "dim"))
    # A range of time is told by the first finding.
    yield Text("" if analysis.time_range else f"{facts.covers(analysis)}\n", "dim")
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
    if analysis.features:
        yield Padding(_features(analysis), (0, 0, 1, 0), expand=False)
    if analysis.summary.buckets > 1 or (analysis.features and analysis.buckets):
        yield _buckets(analysis)
    elif analysis.buckets:
        yield _arms(analysis, most_arms)


def _features(analysis: Analysis) -> Table:
    table = plain_table("Feature", ">Importance", "Changes the best arm", ">Common values")
    for each in analysis.features[:FEATURES_SHOWN]:
        verdict = Text("yes", "green") if each.matters else Text("not seen to", "dim")
        table.add_row(
            _name(each.name), f"{each.importance:.1%}", verdict, f"{each.common_values:,}"
        )
    table.caption = "Importance is the share of reward that would be lost without the feature."
    if len(analysis.features) > FEATURES_SHOWN:
        table.caption += f" The first {FEATURES_SHOWN} of {len(analysis.features)}."
    return table


def _buckets(analysis: Analysis) -> Table:
    noun, by_value = facts.bucket_noun(analysis), bool(analysis.features)
    lifted = analysis.summary.lift is not None and not by_value
    measure = facts.measure(analysis)
    rate = f">Leader's {measure}" if by_value else f">{measure.title()}"
    table = plain_table(noun.title(), ">Trials", rate, "Status", "Leader", ">P(best)")
    cells = analysis.cells if by_value else ()
    estimates = {
        (cell.bucket, cell.arm): percent(cell.rate)
        if cell.value_per_trial is None
        else amount(cell.value_per_trial)
        for cell in cells
    }
    if lifted:
        table.add_column("Lift", justify="right")
    for each in analysis.buckets:
        starved = each.status is BucketStatus.STARVED
        estimate = "–" if starved else estimates.get((each.bucket, each.leader or ""), "–")
        table.add_row(
            _bucket_name(each),
            f"{each.trials:,}",
            estimate if by_value else _observed(each),
            Text(each.status, _STYLES[each.status]),
            "–" if starved else _leaders(each),
            "–" if starved else _chance(each.probability_best),
            *([_lift(each.lift)] if lifted else []),
        )
    notes = [f"Add --{'context NAME=VALUE' if by_value else 'segment'} for the arms of one {noun}."]
    if len(analysis.buckets) < analysis.summary.buckets:
        first = ", from the features that matter first" if by_value else ""
        shown = f"{len(analysis.buckets)} of {analysis.summary.buckets:,}"
        notes.insert(0, f"The busiest {shown}{first}.")
    if any(each.differs for each in analysis.buckets):
        notes.append("* Credibly beats the overall leader here.")
    if any(each.status is BucketStatus.TIED for each in analysis.buckets):
        notes.append(f"Where tied, choosing the leader loses under 2% of the {measure}.")
    table.caption = " ".join(notes)
    return table


def _bucket_name(bucket: BucketFigures) -> Text:
    """A hash bucket's number says nothing, so a context that was seen in it follows."""
    text = _name(bucket.bucket)
    if bucket.contexts:
        more = f" (+{len(bucket.contexts) - 1} more)" if len(bucket.contexts) > 1 else ""
        text.append(f" {printable(bucket.contexts[0])}{more}", "dim")
    return text


def _leaders(bucket: BucketFigures) -> Text:
    text = _name(bucket.leader or "–") + Text(" *" * bucket.differs, "bold")
    level = [arm for arm in bucket.tied_arms if arm != bucket.leader]
    if level:
        others = level[0] if len(level) == 1 else counted(len(level), "other")
        text.append(f" = {printable(others)}", "dim")
    return text


def bucket_view(analysis: Analysis, most_arms: int) -> RenderableType:
    (bucket,) = analysis.buckets
    noun = "for" if analysis.features else facts.bucket_noun(analysis)
    place = f"{analysis.bandit.name}, {noun} {bucket.bucket}"
    lines = [Text(printable(place), "bold"), Text(printable(_verdict(bucket, analysis)))]
    lines.append(Text(facts.covers(analysis), "dim"))
    if analysis.features:
        lines.append(Text("Rates are averaged over the features that are not given.", "dim"))
    if bucket.lift and bucket.lift.lift is not None:
        lift = f"{percent(bucket.lift.lift, '+')} (95% interval {facts.interval(bucket.lift)})"
        lines.append(Text(f"Lift over control: {lift}."))
    lines += [Text(f"Seen here: {printable(context)}", "dim") for context in bucket.contexts]
    lines += [Text(f"! {each.title}", "yellow") for each in analysis.findings if each.warning]
    return Group(*lines, "", _arms(analysis, most_arms))


def _verdict(bucket: BucketFigures, analysis: Analysis) -> str:
    compared = [cell.arm for cell in analysis.cells if not math.isnan(cell.probability_best)]
    if not compared:
        return "There are no arms to compare here."
    if len(compared) == 1:
        return f"“{compared[0]}” has no rival here."
    if bucket.status is BucketStatus.STARVED or bucket.leader is None:
        recent = "recent " if facts.decays(analysis) else ""
        return f"There is too little {recent}data to compare the arms."
    if bucket.status is BucketStatus.SETTLED:
        return f"Settled: “{bucket.leader}” wins."
    if bucket.status is BucketStatus.TIED:
        loss = f"under 2% of the {facts.measure(analysis)}"
        return f"Tied: {_tie(bucket)}. Choosing “{bucket.leader}” loses {loss}."
    if analysis.time_range:
        return f"“{bucket.leader}” leads in this time, but not beyond chance."
    return f"Still learning: “{bucket.leader}” leads, but not yet beyond chance."


def _tie(bucket: BucketFigures) -> str:
    names = [f"“{arm}”" for arm in bucket.tied_arms[:_TIED_ARMS_NAMED]]
    if more := len(bucket.tied_arms) - len(names):
        names.append(counted(more, "other"))
    return f"{series(names)} share the lead" if len(names) > 1 else "no arm is credibly ahead"


def _arms(analysis: Analysis, most: int) -> Table:
    in_value = facts.measure(analysis) == "value"
    counts = [] if analysis.features else ["trials", "pending"]
    if in_value and not analysis.summary.pending:  # Its columns need the room.
        counts = counts[:1]
    estimates = (">Rate", ">Mean", ">Value") if in_value else (">Estimate",)
    table = plain_table(
        "Arm",
        *(f">{name.title()}" for name in counts),
        *estimates,
        ">95% interval",
        ">P(best)",
        ">Exp. loss",
    )
    for cell in analysis.cells[:most]:
        compared = not math.isnan(cell.probability_best)
        figures = _value(cell) if in_value else _estimate(cell.rate, cell.low, cell.high)
        loss = amount(cell.expected_loss) if in_value else f"{100 * cell.expected_loss:.3f} pt"
        table.add_row(
            _name(cell.arm),
            *(f"{getattr(cell, name):,}" for name in counts),
            *(figures if compared or cell.trials > 0 else ["–"] * len(figures)),
            _chance(cell.probability_best) if compared else "–",
            loss if compared else "–",
            style=None if compared else "dim",
        )
    notes = ["Value is what a trial earns: the rate times the mean of a reward."] * in_value
    if (count := len(analysis.cells)) > most:
        notes.append(f"The likeliest {most:,} of {count:,} arms. Add --arms {count} for all.")
    table.caption = " ".join(notes) or None
    return table


def _estimate(rate: float, low: float, high: float) -> tuple[str, str]:
    """A rate and its interval, with the decimals that the interval's width needs to show."""
    decimals = min(max(-math.floor(math.log10(max(100 * (high - low), 1e-9))), 0) + 1, 4)
    return f"{rate:.{decimals}%}", f"{low:.{decimals}%} to {high:.{decimals}%}"


def _value(cell: Cell) -> tuple[str, ...]:
    """The rate, the mean value of a reward, their product and its interval."""
    figures = cell.mean_value, cell.value_per_trial, cell.value_low, cell.value_high
    mean, value, low, high = ("–" if x is None or math.isnan(x) else amount(x) for x in figures)
    return percent(cell.rate), mean, value, f"{low} to {high}"


def _observed(bucket: BucketFigures) -> str:
    if bucket.total_value is None or not bucket.trials:
        return _rate(bucket.successes, bucket.trials)
    return amount(bucket.total_value / bucket.trials)


def _name(name: object) -> Text:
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
