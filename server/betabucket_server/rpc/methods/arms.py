"""Methods that manage and list arms and segments."""

from betabucket.v1 import bandit_service_pb2 as api
from betabucket_server.model.errors import Invalid
from betabucket_server.rpc.messages import replies, requests
from betabucket_server.rpc.messages.requests import check_features, check_names
from betabucket_server.rpc.messages.settings import read_prior
from betabucket_server.rpc.methods.table import Role, method
from betabucket_server.service import managing, reading
from betabucket_server.service.registry import Registry


@method("AddArms", Role.ADMIN, sizes={"names": check_names, "features": check_features})
def add_arms(registry: Registry, request: api.AddArmsRequest) -> api.AddArmsResponse:
    prior = read_prior(request.prior) if request.HasField("prior") else None
    texts, numbers = requests.feature_columns(request.features)
    for name in numbers:
        raise Invalid(f"features.{name}", "a feature of an arm takes names; give it as text")
    features = texts if texts or request.replace_features else None
    managing.add_arms(registry.get(request.bandit), request.names[:], prior, features)
    return api.AddArmsResponse()


@method("SetArmState", Role.ADMIN, sizes={"names": check_names})
def set_arm_state(registry: Registry, request: api.SetArmStateRequest) -> api.SetArmStateResponse:
    names, state = request.names[:], requests.arm_state(request.state)
    managing.move_arms(registry.get(request.bandit), names, state)
    return api.SetArmStateResponse()


@method("RenameArm", Role.ADMIN)
def rename_arm(registry: Registry, request: api.RenameArmRequest) -> api.RenameArmResponse:
    live = registry.get(request.bandit)
    managing.rename_arm(live, request.old, request.new, request.key, request.validate_only)
    return api.RenameArmResponse()


@method("ResetArms", Role.ADMIN, sizes={"names": check_names})
def reset_arms(registry: Registry, request: api.ResetArmsRequest) -> api.ResetArmsResponse:
    managing.reset_arms(registry.get(request.bandit), request.names[:], request.key)
    return api.ResetArmsResponse()


@method("ReopenArms", Role.ADMIN, sizes={"names": check_names})
def reopen_arms(registry: Registry, request: api.ReopenArmsRequest) -> api.ReopenArmsResponse:
    managing.reopen_arms(registry.get(request.bandit), request.names[:], request.key)
    return api.ReopenArmsResponse()


@method("ForgetArms", Role.ADMIN, sizes={"names": check_names})
def forget_arms(registry: Registry, request: api.ForgetArmsRequest) -> api.ForgetArmsResponse:
    managing.forget_arms(registry.get(request.bandit), request.names[:])
    return api.ForgetArmsResponse()


@method("ForgetSegments", Role.ADMIN, sizes={"names": check_names})
def forget_segments(
    registry: Registry, request: api.ForgetSegmentsRequest
) -> api.ForgetSegmentsResponse:
    managing.forget_segments(registry.get(request.bandit), request.names[:])
    return api.ForgetSegmentsResponse()


@method("ListArms", Role.READ)
def list_arms(registry: Registry, request: api.ListArmsRequest) -> api.ListArmsResponse:
    listing = reading.list_arms(registry.get(request.bandit), request.page_size, request.page_token)
    return api.ListArmsResponse(arms=replies.arms(listing), next_page_token=listing.token)


@method("ListGraduates", Role.READ)
def list_graduates(
    registry: Registry, request: api.ListGraduatesRequest
) -> api.ListGraduatesResponse:
    listing = reading.list_graduates(
        registry.get(request.bandit), request.page_size, request.cursor
    )
    return api.ListGraduatesResponse(arms=replies.arms(listing), cursor=listing.token)
