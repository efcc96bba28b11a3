"""The least role that each RPC needs. One that is not here is denied to every token."""

from enum import IntEnum


class Role(IntEnum):
    """Each may do all that those before it may."""

    READ = 1
    SERVE = 2
    ADMIN = 3


SELECTS = ("Select", "SelectBatch", "RerankBatch")
UPDATES = ("Update", "UpdateBatch", "Withdraw")
_READS = ("GetBandit", "ListBandits", "FindBuckets", "ListArms", "ListGraduates", "ListPosteriors")
_CHANGES = (
    *("CreateBandit", "ConfigureBandit", "DeleteBandit", "Record"),
    *("AddArms", "SetArmState", "ForgetArms", "ForgetSegments"),
)

_BANDIT_METHODS = {
    **dict.fromkeys(_READS, Role.READ),
    **dict.fromkeys(SELECTS + UPDATES, Role.SERVE),
    **dict.fromkeys(_CHANGES, Role.ADMIN),
}
_WHOLE_SERVICES = {
    "betabucket.v1.AnalysisService": Role.READ,
    "betabucket.v1.BackupService": Role.ADMIN,  # A backup has the keys that ids are checked with.
    "grpc.reflection.v1.ServerReflection": Role.READ,
    "grpc.reflection.v1alpha.ServerReflection": Role.READ,
}


# Every backend may declare its bandit at start-up. For a role that may not make the call itself,
# the servicer has another method, which answers only if there is nothing to change.
STAND_INS = {"CreateBandit": (Role.SERVE, "confirm_bandit")}


class Denied(Exception):
    """The call would do what the token's role may not."""


def role_for(service: str, method: str) -> Role | None:
    if service == "betabucket.v1.BanditService":
        return _BANDIT_METHODS.get(method)
    return _WHOLE_SERVICES.get(service)
