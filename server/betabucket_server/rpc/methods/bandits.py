"""Methods that create, describe, configure and delete bandits."""

from bisect import bisect_right

from betabucket.v1 import bandit_service_pb2 as api
from betabucket_server.model.errors import quoted
from betabucket_server.model.settings import FIELDS
from betabucket_server.rpc.messages import replies, requests
from betabucket_server.rpc.messages.requests import check_names
from betabucket_server.rpc.messages.settings import named_settings, read_settings
from betabucket_server.rpc.methods.errors import Failure
from betabucket_server.rpc.methods.table import Role, method
from betabucket_server.service import creating, managing, reading
from betabucket_server.service.columns import check_rows
from betabucket_server.service.registry import Registry

NAMES_PER_REPLY = 1000


def confirm_bandit(
    registry: Registry, request: api.CreateBanditRequest
) -> api.CreateBanditResponse:
    """CreateBandit for a backend, which may declare its bandit if that changes nothing."""
    if (live := registry.fresh(request.bandit)) is None:
        text = f"there is no {quoted(request.bandit)}; creating it needs the admin role"
        raise Failure("PERMISSION_DENIED", text)
    request.validate_only = True
    reply = create_bandit(registry, request)
    if missing := managing.missing_arms(live, request.arms):
        lack = f"{live.name} has no arm {quoted(missing[0])}"
        raise Failure("PERMISSION_DENIED", f"{lack}; adding it needs the admin role")
    return reply


@method(
    "CreateBandit", Role.ADMIN, sizes={"arms": check_names}, fallback=(Role.SERVE, confirm_bandit)
)
def create_bandit(registry: Registry, request: api.CreateBanditRequest) -> api.CreateBanditResponse:
    stated = {field.name for field, _ in request.settings.ListFields()}
    description = creating.create(
        registry,
        request.bandit,
        request.arms[:],
        requests.buckets(request.buckets),
        read_settings(request.settings),
        request.validate_only,
        left_out=[name for name in FIELDS if name not in stated],
    )
    return api.CreateBanditResponse(bandit=replies.bandit(description))


@method("GetBandit", Role.READ)
def get_bandit(registry: Registry, request: api.GetBanditRequest) -> api.GetBanditResponse:
    live = registry.get_fresh(request.bandit)
    return api.GetBanditResponse(bandit=replies.bandit(live.describe()))


@method("ListBandits", Role.READ)
def list_bandits(registry: Registry, request: api.ListBanditsRequest) -> api.ListBanditsResponse:
    names = registry.names()
    rest = names[bisect_right(names, request.page_token) :]
    listing = rest[: reading.page_size(request.page_size, NAMES_PER_REPLY)]
    token = listing[-1] if len(listing) < len(rest) else ""
    return api.ListBanditsResponse(names=listing, next_page_token=token)


@method("ConfigureBandit", Role.ADMIN, sizes={"fields": check_rows})
def configure_bandit(
    registry: Registry, request: api.ConfigureBanditRequest
) -> api.ConfigureBanditResponse:
    live = registry.get_fresh(request.bandit)
    managing.configure(
        live,
        named_settings(request.fields[:], request.settings, live.settings),
        read_settings(request.settings),
        read_settings(request.expected) if request.HasField("expected") else None,
        request.validate_only,
        requests.buckets(request.buckets) if request.HasField("buckets") else None,
        requests.buckets(request.expected_buckets)
        if request.HasField("expected_buckets")
        else None,
    )
    return api.ConfigureBanditResponse(bandit=replies.bandit(live.describe()))


@method("DeleteBandit", Role.ADMIN)
def delete_bandit(registry: Registry, request: api.DeleteBanditRequest) -> api.DeleteBanditResponse:
    registry.delete(request.bandit)
    return api.DeleteBanditResponse()
