"""How much each place of a list is looked at, in figures and in words."""

from collections.abc import Sequence

import numpy as np

from betabucket.v1.analysis_service_pb2 import Finding, PositionFigures
from betabucket_server.analysis.wording import percent
from betabucket_server.model.priors.attention import DOUBT, FIRST_PLACES, LOG_WEIGHT
from betabucket_server.service.views.view import BanditView

_WEIGHTS_NAMED = 10
_DEVIATIONS = 1.96  # for 95%


def position_figures(view: BanditView) -> list[PositionFigures]:
    positions, setting = view.positions, view.description.settings.position_weights
    bands = positions.tried()
    places = FIRST_PLACES[bands].astype(np.int64)
    weights = positions.weights(setting, places)
    figures = [PositionFigures(position=p, weight=w) for p, w in zip(places, weights, strict=True)]
    if setting == "learned" and positions.curve is not None:
        means = positions.curve[LOG_WEIGHT, bands]
        margins = _DEVIATIONS * positions.curve[DOUBT, bands]
        lows, highs = np.exp([means - margins, means + margins])
        for each, low, high in zip(figures, lows, highs, strict=True):
            each.low, each.high = min(low, each.weight), max(high, each.weight)
    return figures


def position_findings(view: BanditView, figures: Sequence[PositionFigures]) -> list[Finding]:
    if not figures:
        return []
    named, last = figures[:_WEIGHTS_NAMED], figures[:_WEIGHTS_NAMED][-1]
    title = f"A failure at place {last.position} weighs {percent(last.weight)} of one at the first"
    detail = f"By place: {', '.join(f'{each.position}: {each.weight:.2f}' for each in named)}."
    advice = "Estimates and verdicts are of an arm's rate in the first place. Counts are plain."
    if view.description.settings.position_weights != "learned":
        detail += " These are the position_weights that were given."
    elif last.HasField("low"):
        detail += (
            f" They are learned. The 95% interval of the last is {last.low:.2f} to {last.high:.2f}."
        )
    elif view.positions.has_only_slots:
        title = f"The slot is assumed to be looked at {percent(last.weight)} as much as the first"
        detail = "One fixed slot has no place to be compared with, so it weighs 1/place."
        advice = (
            "Arms are ranked fairly, but their rates rest on this. To have it measured, give some"
            " calls another slot at random. Or give position_weights."
        )
    else:
        detail += " They are a first guess, until places have been compared."
    return [Finding(code="positions", title=title, detail=detail, advice=advice)]
