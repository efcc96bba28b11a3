"""An analysis as one HTML file that needs no network."""

import gzip
from base64 import b64encode
from collections import Counter
from importlib.resources import files
from importlib.resources.abc import Traversable
from typing import Any

import msgspec
import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from betabucket import Analysis
from betabucket.analysis import OtherBuckets
from betabucket_cli.console import printable
from betabucket_cli.report import facts

BUCKETS = 5000  # have their arms in the report; the others have a verdict
ASSETS = files(__package__) / "assets"
LOADER = PackageLoader(__package__, "assets")
STYLES = [ASSETS / "styles" / f"{name}.css" for name in ("page", "tables", "charts", "print")]

templates = Environment(loader=LOADER, autoescape=True, undefined=StrictUndefined)
templates.filters["printable"] = printable


def render(analysis: Analysis) -> str:
    return templates.get_template("report.html").render(
        **for_templates(analysis),
        **inlined(STYLES, [ASSETS / "scripts"]),
        # With no "<" in it, no name can end the script element.
        data=msgspec.json.encode(for_scripts(analysis)).decode().replace("<", "\\u003c"),
        other_buckets=packed(analysis.other_buckets),
    )


def for_templates(analysis: Analysis) -> dict[str, Any]:
    """What summary.html and guide.html show."""
    return {
        "analysis": analysis,
        "noun": facts.bucket_noun(analysis),
        "decays": facts.decays(analysis),
        "measure": facts.measure(analysis),
        "covers": facts.covers(analysis),
        "set_up": facts.set_up(analysis),
        "facts": facts.key_facts(analysis),
    }


def for_scripts(analysis: Analysis) -> dict[str, Any]:
    """What data.js reads."""
    return facts.as_data(analysis) | {
        "noun": facts.bucket_noun(analysis),
        "decays": facts.decays(analysis),
        "cells": _cells(analysis),
    }


def inlined(styles: list[Traversable], script_folders: list[Traversable]) -> dict[str, Any]:
    """The styles as one text, and each script by the name that imports it, as a data: address."""
    modules = {
        script.name.removesuffix(".js"): "data:text/javascript;base64,"
        + b64encode(script.read_bytes()).decode()
        for folder in script_folders
        for script in folder.iterdir()
    }
    return {"style": "\n".join(each.read_text("utf-8") for each in styles), "modules": modules}


def _cells(analysis: Analysis) -> dict[str, Any]:
    """The cells as short columns: names by number, and figures to the digits that are shown."""
    columns = analysis.cells.columns
    names: dict[Any, int] = {}
    arms = [names.setdefault(arm, len(names)) for arm in columns["arm"].tolist()]
    lengths = Counter(columns["bucket"].tolist())
    exact: tuple[str, ...] = ("trials", "successes", "pending")
    digits = {"alpha": 8, "beta": 8, "low": 6, "high": 6, "probability_best": 4, "expected_loss": 4}
    if "total_value" in columns:
        exact += ("total_value",)
        digits |= dict.fromkeys(("mean_value", "value_per_trial", "value_low", "value_high"), 6)
    return {
        "names": list(names),
        "arm": arms,
        "lengths": [lengths[each.bucket] for each in analysis.buckets],
        **{name: columns[name].tolist() for name in exact},
        **{name: _rounded(columns[name], count) for name, count in digits.items()},
    }


def packed(others: OtherBuckets) -> str:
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
