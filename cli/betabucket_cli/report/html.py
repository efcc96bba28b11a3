"""An analysis as one HTML file that needs no network."""

from collections import Counter
from importlib.resources import files
from typing import Any

import msgspec
from jinja2 import Environment, PackageLoader, StrictUndefined

from betabucket import Analysis
from betabucket_cli.console import printable
from betabucket_cli.report import facts
from betabucket_server.analysis.wording import percent

BUCKETS = 5000
_SCRIPTS = ("text.js", "plots.js", "buckets.js", "overall.js")


def render(analysis: Analysis) -> str:
    environment = Environment(
        loader=PackageLoader(__package__, "assets"), autoescape=True, undefined=StrictUndefined
    )
    environment.filters |= {"percent": percent, "printable": printable}
    assets = files(__package__) / "assets"
    noun = facts.bucket_noun(analysis)
    data = facts.as_data(analysis) | {"noun": noun, "cells": _cells(analysis)}
    data["decays"] = analysis.bandit.settings.half_life is not None
    return environment.get_template("report.html").render(
        analysis=analysis,
        noun=noun,
        made_at=facts.made_at(analysis),
        set_up=facts.set_up(analysis),
        facts=facts.key_facts(analysis),
        # With no "<" in it, no name can end the script element.
        data=msgspec.json.encode(data).decode().replace("<", "\\u003c"),
        style=(assets / "report.css").read_text("utf-8"),
        plotly=(files("plotly") / "package_data" / "plotly.min.js").read_text("utf-8"),
        script="\n".join((assets / name).read_text("utf-8") for name in _SCRIPTS),
    )


def _cells(analysis: Analysis) -> dict[str, Any]:
    """The cells as short columns: names by number, and figures to the digits that are shown."""
    columns = analysis.cells.columns
    names: dict[Any, int] = {}
    arms = [names.setdefault(arm, len(names)) for arm in columns["arm"].tolist()]
    lengths = Counter(columns["bucket"].tolist())
    exact = ("trials", "successes", "pending")
    digits = {"alpha": 12, "beta": 12, "low": 6, "high": 6}
    digits |= {"probability_best": 4, "expected_loss": 5}
    return {
        "names": list(names),
        "arm": arms,
        "lengths": [lengths[each.bucket] for each in analysis.buckets],
        **{name: columns[name].tolist() for name in exact},
        **{name: _rounded(columns[name], count) for name, count in digits.items()},
    }


def _rounded(column: Any, digits: int) -> list[float]:
    return [float(f"{value:.{digits}g}") for value in column.tolist()]
