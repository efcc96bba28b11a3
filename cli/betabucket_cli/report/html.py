"""An analysis as one HTML file that needs no network."""

import gzip
from base64 import b64encode
from collections import Counter
from importlib.resources import files
from typing import Any

import msgspec
import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from betabucket import Analysis
from betabucket.analysis import OtherBuckets
from betabucket_cli.console import printable
from betabucket_cli.report import facts

BUCKETS = 5000  # have their arms in the report; the others have a verdict
_ASSETS = files(__package__) / "assets"
_STYLES = ("page.css", "tables.css", "charts.css", "print.css")


def render(analysis: Analysis) -> str:
    environment = Environment(
        loader=PackageLoader(__package__, "assets"), autoescape=True, undefined=StrictUndefined
    )
    environment.filters["printable"] = printable
    noun = facts.bucket_noun(analysis)
    data = facts.as_data(analysis) | {"noun": noun, "cells": _cells(analysis)}
    data["decays"] = facts.decays(analysis)
    return environment.get_template("report.html").render(
        analysis=analysis,
        noun=noun,
        decays=data["decays"],
        covers=facts.covers(analysis),
        set_up=facts.set_up(analysis),
        facts=facts.key_facts(analysis),
        # With no "<" in it, no name can end the script element.
        data=msgspec.json.encode(data).decode().replace("<", "\\u003c"),
        other_buckets=_packed(analysis.other_buckets),
        style="\n".join((_ASSETS / "styles" / name).read_text("utf-8") for name in _STYLES),
        modules=_modules(),
    )


def _modules() -> dict[str, str]:
    """The scripts by the names that they import each other by, as addresses that hold them."""
    return {
        script.name.removesuffix(".js"): "data:text/javascript;base64,"
        + b64encode(script.read_bytes()).decode()
        for script in (_ASSETS / "scripts").iterdir()
    }


def _cells(analysis: Analysis) -> dict[str, Any]:
    """The cells as short columns: names by number, and figures to the digits that are shown."""
    columns = analysis.cells.columns
    names: dict[Any, int] = {}
    arms = [names.setdefault(arm, len(names)) for arm in columns["arm"].tolist()]
    lengths = Counter(columns["bucket"].tolist())
    exact = ("trials", "successes", "pending")
    digits = {"alpha": 8, "beta": 8, "low": 6, "high": 6, "probability_best": 4, "expected_loss": 4}
    return {
        "names": list(names),
        "arm": arms,
        "lengths": [lengths[each.bucket] for each in analysis.buckets],
        **{name: columns[name].tolist() for name in exact},
        **{name: _rounded(columns[name], count) for name, count in digits.items()},
    }


def _packed(others: OtherBuckets) -> str:
    """Up to a million rows, so they are compressed. Empty if there are none."""
    if not others.trials:
        return ""
    columns = vars(others) | {"probability_best": _rounded(others.probability_best, 4)}
    return b64encode(gzip.compress(msgspec.json.encode(columns), compresslevel=5)).decode()


def _rounded(column: Any, digits: int) -> Any:
    """To so many significant digits, and at most 20 decimal places."""
    magnitudes = np.floor(np.log10(np.abs(column).clip(1e-300)))
    scales = 10 ** np.clip(digits - 1 - magnitudes, 0, 20)
    return (np.rint(column * scales) / scales).tolist()
