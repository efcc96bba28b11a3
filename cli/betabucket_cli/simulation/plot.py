"""The regret curves, as one HTML file that needs no network."""

import html
from collections.abc import Mapping
from itertools import cycle
from pathlib import Path

import numpy as np
import plotly.graph_objects as go
from plotly.colors import qualitative

from betabucket_cli.files import rewriting
from betabucket_cli.simulation.play import Outcome, margin


def write_plot(outcomes: Mapping[str, Outcome], title: str, path: Path) -> None:
    figure = go.Figure()
    for (name, outcome), colour in zip(outcomes.items(), cycle(qualitative.Safe)):
        x, means = outcome.decisions, outcome.curves.mean(axis=1)
        margins = np.array([margin(point) or 0.0 for point in outcome.curves])
        figure.add_scatter(
            x=np.concatenate([x, x[::-1]]),
            y=np.concatenate([means + margins, (means - margins)[::-1]]),
            mode="none",
            fill="toself",
            fillcolor=colour,
            opacity=0.2,
            legendgroup=name,
            showlegend=False,
            hoverinfo="skip",
        )
        figure.add_scatter(
            x=x, y=means, mode="lines", name=html.escape(name), legendgroup=name, line_color=colour
        )
    figure.update_layout(
        title=html.escape(title),
        template="plotly_white",
        hovermode="x unified",
        xaxis_title="decisions",
        yaxis={"title": "regret so far, with its 95% interval", "hoverformat": ",.1f"},
    )
    with rewriting(path) as draft:
        figure.write_html(draft, include_plotlyjs=True, config={"displaylogo": False})
