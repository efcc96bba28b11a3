"""Creating, finding, configuring and deleting bandits."""

from types import EllipsisType
from typing import Unpack

from betabucket._operations.handle import Handle
from betabucket._transport.session import Session
from betabucket._transport.steps import Operation
from betabucket._wire import columns, scalars
from betabucket._wire.name_lists import Names
from betabucket.buckets import Buckets, Features, Segments, buckets_message
from betabucket.errors import NotFoundError, ServerError
from betabucket.prior import Prior
from betabucket.settings import (
    BanditInfo,
    SettingChanges,
    read_info,
    settings_message,
)
from betabucket.v1 import bandit_service_pb2 as api

_OPEN_SEGMENTS = Segments()
_FLAT = Prior(1, 1)


def create_bandit(
    session: Session,
    /,
    name: str,
    arms: Names = (),
    buckets: Buckets = _OPEN_SEGMENTS,
    prior: Prior | None = _FLAT,
    *,
    validate_only: bool = False,
    **settings: Unpack[SettingChanges],
) -> Operation[Handle]:
    """Create a bandit, or return the existing one with any arms that it lacked.

    Every process may call this at start-up. It raises `ConflictError` if the buckets differ, or if
    the prior and settings are neither those the bandit was created with nor those now in force.
    `validate_only` checks all this, and stores nothing.
    """
    request = api.CreateBanditRequest(
        bandit=scalars.name(name, "name"),
        arms=columns.name_list(arms, "arms"),
        buckets=buckets_message(buckets),
        settings=settings_message({"prior": prior, **settings}),
    )
    if isinstance(buckets, Features):  # A server that lacks them would create open segments.
        request.validate_only = True
        reply = yield from session.call(request, api.CreateBanditResponse)
        if not reply.bandit.buckets.HasField("features"):
            raise ServerError("the server is of a release that has no Features; upgrade it")
    request.validate_only = validate_only
    reply = yield from session.call(request, api.CreateBanditResponse)
    return Handle(session, reply.bandit)


def bandit(session: Session, /, name: str) -> Operation[Handle]:
    """Find an existing bandit, or raise `NotFoundError`. Keep the result: this makes a call."""
    request = api.GetBanditRequest(bandit=scalars.name(name, "name"))
    reply = yield from session.call(request, api.GetBanditResponse)
    return Handle(session, reply.bandit)


def list_bandits(session: Session, /) -> Operation[list[str]]:
    """The bandits' names, in order."""
    reply = yield from session.all_pages(api.ListBanditsRequest(), api.ListBanditsResponse)
    return reply.names[:]


def delete_bandit(session: Session, /, name: str) -> Operation[None]:
    """Erase a bandit and all that it has learned."""
    request = api.DeleteBanditRequest(bandit=scalars.name(name, "name"))
    may_have_run: list[bool] = []
    try:
        yield from session.call(
            request, api.DeleteBanditResponse, after_failure=may_have_run.append
        )
    except NotFoundError:
        if not any(may_have_run):  # else our own lost attempt deleted it
            raise


def info(bandit: Handle, /) -> Operation[BanditInfo]:
    """Fetch the bandit's description. `configure` may then overwrite the settings that it shows."""
    request = api.GetBanditRequest(bandit=bandit.name)
    reply = yield from bandit.session.call(request, api.GetBanditResponse)
    bandit.see(reply.bandit)
    return read_info(reply.bandit)


def configure(
    bandit: Handle,
    /,
    *,
    prior: Prior | EllipsisType | None = ...,
    buckets: Buckets | None = None,
    validate_only: bool = False,
    **settings: Unpack[SettingChanges],
) -> Operation[BanditInfo]:
    """Change the prior, settings or `Features` at once, resetting nothing. None is a default.

    `buckets` may also be the bandit's declared `Segments`, with more added.
    It raises `ConflictError` if someone else has changed one of the same settings since this
    object last saw it: read `info()`, and decide again. `validate_only` stores nothing.
    """
    changes = {**settings} if prior is ... else {**settings, "prior": prior}
    request = api.ConfigureBanditRequest(
        bandit=bandit.name,
        settings=settings_message(changes),
        fields=list(changes),
        expected=bandit.seen,
        validate_only=validate_only,
    )
    if buckets is not None:
        request.buckets.CopyFrom(buckets_message(buckets))
        request.expected_buckets.CopyFrom(buckets_message(bandit.buckets))
    reply = yield from bandit.session.call(request, api.ConfigureBanditResponse)
    if not validate_only:
        bandit.see_only(reply.bandit, [*changes, *(["buckets"] if buckets else [])])
    return read_info(reply.bandit)
