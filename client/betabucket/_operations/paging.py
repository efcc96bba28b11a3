"""Listings that the API gives in pages, each with the token of the next."""

from typing import Any

from betabucket._transport.calls import Caller, Reply
from betabucket._transport.steps import Operation


def all_pages(caller: Caller, request: Any, reply_type: type[Reply]) -> Operation[Reply]:
    """One reply that holds the rows of every page."""
    whole = reply_type()
    while True:
        page: Any = yield from caller.call(request, reply_type)
        whole.MergeFrom(page)
        if not page.next_page_token:
            return whole
        request.page_token = page.next_page_token
