"""Selecting and assigning by name: check the arguments, and turn them into numbers."""

from collections.abc import Sequence

from betabucket_server.model import limits
from betabucket_server.model.arrays.types import Floats, Ints
from betabucket_server.model.choosing.request import NO_LISTS, Request
from betabucket_server.model.errors import Invalid, require, require_length
from betabucket_server.model.state.bandit import Bandit
from betabucket_server.service.columns import Contexts, Located, NameLists, locate
from betabucket_server.service.deciding.batch import Batch, Served
from betabucket_server.service.deciding.serving import serve
from betabucket_server.service.live import LiveBandit
from betabucket_server.service.preconditions import look_for_arms


def select(
    live: LiveBandit,
    batch: Batch,
    candidates: NameLists | None = None,
    exclude: NameLists | None = None,
    top: int | None = None,
) -> Served | None:
    """Return a decision, or with `top` a list, for each row; or None if it was only to check."""
    rows = batch.contexts.rows
    if top is not None:
        if top < 1:
            raise Invalid("top", "a list has at least one place")
        if batch.probabilities:
            raise Invalid("probabilities", "lists have none; leave out either this or top")
        limits.within("top", top, limits.TOP, "places", "ask for a shorter list")
    if candidates is not None and live.shared and live.settings.forget_after is not None:
        look_for_arms(live, candidates.names)

    def number(bandit: Bandit, buckets: Ints) -> Request:
        offered = None
        if candidates is not None:
            offered = candidates.numbered(bandit.arms, rows)
            if bandit.settings.forget_after is None:
                candidates.require_known(bandit.arms, offered)
        excluded = NO_LISTS if exclude is None else exclude.numbered(bandit.arms, rows)
        return Request(buckets, offered, excluded, batch.units, top)

    return serve(live, batch, number, candidates, exclude)


def assign(
    live: LiveBandit, batch: Batch, arms: Sequence[str], probabilities: Floats | None = None
) -> Served | None:
    """Return a decision for each row's own arm; or None if it was only to check."""
    require_length("arms", len(arms), batch.contexts.rows)
    if probabilities is not None:
        require_length("probabilities", len(probabilities), len(arms))
        possible = (probabilities > 0) & (probabilities <= 1)
        require("probabilities", possible, "a probability is above 0, and up to 1")

    def number(bandit: Bandit, buckets: Ints) -> Request:
        bandit.arms.refuse_twins("arms", arms)
        assigned = bandit.arms.require("arms", arms)
        return Request(buckets, NO_LISTS, assigned=assigned, stated_probabilities=probabilities)

    return serve(live, batch, number)


def find_buckets(live: LiveBandit, contexts: Contexts) -> Located:
    with live.state as (bandit, _):
        if bandit.features is not None:
            raise Invalid("contexts", "a bandit with Features has no buckets; ask for posteriors")
        return locate(bandit, contexts)
