"""The two things that a browser may get: the page at /, and what it asks for at /news."""

from collections.abc import Collection
from datetime import timedelta
from http import HTTPStatus
from importlib.resources import files
from typing import Any, NamedTuple
from urllib.parse import parse_qsl

import msgspec
from jinja2 import ChoiceLoader, PackageLoader

from betabucket_cli.dashboard.schedule import Subject
from betabucket_cli.dashboard.watcher import Watcher
from betabucket_cli.report import html
from betabucket_server.rpc.hosts import is_known_host

# The choices of ?last=. They are few, so that viewers share their analyses.
_PERIODS = {
    "": ("All time", None),
    "7d": ("7 days", timedelta(days=7)),
    "24h": ("24 hours", timedelta(hours=24)),
    "1h": ("1 hour", timedelta(hours=1)),
}
_HEADERS = {
    "cache-control": "no-store",
    "content-security-policy": "frame-ancestors 'none'",  # The page itself has the rest.
    "x-content-type-options": "nosniff",
}


class _Reply(NamedTuple):
    body: bytes
    content_type: str
    status: HTTPStatus = HTTPStatus.OK


def _refusal(status: HTTPStatus, text: str) -> _Reply:
    return _Reply(f"{text}\n".encode(), "text/plain", status)


def _page() -> bytes:
    """It is the same for every view, and has no figures and no names."""
    assets = files(__package__) / "assets"
    loader = ChoiceLoader([PackageLoader(__package__, "assets"), html.LOADER])
    template = html.templates.overlay(loader=loader).get_template("dashboard.html")
    inlined = html.inlined(
        [*html.STYLES, assets / "dashboard.css"], [html.ASSETS / "scripts", assets / "scripts"]
    )
    periods = [(value, text) for value, (text, _) in _PERIODS.items()]
    return template.render(inlined, periods=periods).encode()


class Site:
    """An ASGI application."""

    def __init__(self, watcher: Watcher, host_names: Collection[str]) -> None:
        self._watcher, self._host_names, self._page = watcher, host_names, _page()

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        reply = self._reply(scope)
        headers = _HEADERS | {
            "allow": "GET, HEAD",
            "content-length": str(len(reply.body)),
            "content-type": f"{reply.content_type}; charset=utf-8",
        }
        encoded = [(name.encode(), value.encode()) for name, value in headers.items()]
        await send({"type": "http.response.start", "status": reply.status, "headers": encoded})
        await send({"type": "http.response.body", "body": reply.body})

    def _reply(self, scope: Any) -> _Reply:
        headers = dict(scope["headers"])
        if not is_known_host(headers.get(b"host", b"").decode("latin-1"), self._host_names):
            advice = "Open the dashboard by its IP address, or give it this name with --allow-host."
            return _refusal(HTTPStatus.FORBIDDEN, advice)
        if scope["method"] not in ("GET", "HEAD"):
            return _refusal(HTTPStatus.METHOD_NOT_ALLOWED, "The dashboard only reads.")
        query = dict(parse_qsl(scope["query_string"].decode("latin-1"), keep_blank_values=True))
        if (last := query.get("last", "")) not in _PERIODS:
            choices = ", ".join(filter(None, _PERIODS))
            return _refusal(HTTPStatus.BAD_REQUEST, f"Give last as one of {choices}, or omit it.")
        if scope["path"] == "/":
            return _Reply(self._page, "text/html")
        if scope["path"] != "/news":
            return _refusal(HTTPStatus.NOT_FOUND, "There is no such page. The bandits are at /.")
        # Another site's page could not read the news, but could keep the server analysing.
        if headers.get(b"sec-fetch-site") in (b"cross-site", b"same-site"):
            return _refusal(HTTPStatus.FORBIDDEN, "Only the dashboard's own page may ask for this.")
        if "bandit" in query:
            page = Subject(query["bandit"], last=_PERIODS[last][1])
            news = self._watcher.bandit(page, version_held=query.get("held"))
        else:
            news = self._watcher.bandits()
        return _Reply(msgspec.json.encode(news), "application/json")
