"""An analysis as the browser gets it."""

from typing import Any

import msgspec

from betabucket import Analysis, Client
from betabucket_cli.console import printable
from betabucket_cli.dashboard.schedule import Subject
from betabucket_cli.report import facts, html


def read(client: Client, subject: Subject) -> dict[Subject, Any]:
    """The subject's figures. A page of all time gives the bandit's row too, at no cost."""
    bandit = client.bandit(subject.bandit)
    if subject.brief:
        return {subject: _row(bandit.analysis(busiest=1))}
    analysis = bandit.analysis(busiest=html.BUCKETS, extended=True, since=subject.last)
    if subject.last:
        return {subject: _page(analysis)}
    return {subject: _page(analysis), subject._replace(brief=True): _row(analysis)}


def _page(analysis: Analysis) -> msgspec.Raw:
    """What a report's file holds. It can be megabytes, so it is encoded once for all viewers."""
    shown = html.for_templates(analysis)
    page = {
        "report": html.for_scripts(analysis),
        "other_buckets": html.packed(analysis.other_buckets),
        "summary": html.templates.get_template("summary.html").render(shown),
        "guide": html.templates.get_template("guide.html").render(shown),
    }
    return msgspec.Raw(msgspec.json.encode(page))


def _row(analysis: Analysis) -> dict[str, Any]:
    answers = [printable(each.title) for each in analysis.findings if not each.warning]
    return {
        "set_up": printable(" · ".join(facts.set_up(analysis))),
        "answer": answers[0],
        "warnings": [printable(each.title) for each in analysis.findings if each.warning],
        "summary": analysis.summary,
    }
