"""An evaluation as text."""

from betabucket_cli.evaluation.estimators import Estimate
from betabucket_cli.evaluation.judging import Evaluation, left_out_in_words
from betabucket_server.analysis.wording import counted

_ADVICE = "Show some visitors an arm at random, and log its probability: see docs/evaluation.md."


def in_words(found: Evaluation) -> str:
    figures = {"the logging policy": found.logged, "its control group": found.control}
    if found.gain is None:
        lines = [f"This log cannot say what {found.policy} would earn: {found.cannot_answer}."]
        lines += [_ADVICE] if found.mean_weight < 1 else []
    else:
        lines = [
            f"{found.policy} would earn {found.estimate:.4g} a decision: {_verdict(found.gain)}."
        ]
        named = {name.replace("_", " "): each for name, each in found.estimators.items()}
        figures = {**named, **figures, "gain on the logger": found.gain}
    lines += ["", f"{'':<20}{'estimate':>10}  95% interval"]
    lines += [
        f"{name:<20}{each.estimate:>10.4g}  {each.low:.4g} to {each.high:.4g}"
        for name, each in figures.items()
        if each
    ]
    lines += [
        "",
        f"{counted(found.rows, 'row')}, worth {found.effective_rows:,.0f} for this policy.",
    ]
    if found.left_out:
        lines.append(f"Left out: {left_out_in_words(found.left_out)}.")
    return "\n".join(lines + found.notes)


def _verdict(gain: Estimate) -> str:
    if gain.low <= 0 <= gain.high:
        return "not clearly different from the logging policy"
    return f"{'more' if gain.low > 0 else 'less'} than the logging policy"
