"""Arms and segments coming and going."""

import secrets
from collections.abc import Iterable, Mapping
from typing import Any

from betabucket._operations.handle import Handle
from betabucket._operations.parts import send_in_parts
from betabucket._operations.records import read
from betabucket._transport.steps import Operation
from betabucket._wire import scalars
from betabucket._wire.columns import name_list
from betabucket._wire.contexts import Contexts, arm_features
from betabucket._wire.name_lists import Names
from betabucket._wire.scalars import Key
from betabucket.arms import Arm, Graduates
from betabucket.buckets import segment_names
from betabucket.prior import Prior, prior_message
from betabucket.v1 import bandit_service_pb2 as api
from betabucket.v1 import types_pb2 as types


def add_arms(
    bandit: Handle, /, names: Names, *, prior: Prior | None = None, features: Contexts | None = None
) -> Operation[None]:
    """Add arms, with a `prior` of their own if given. A name that exists keeps all that it has.

    Under `Features`, `features` describes the arms, as a dict for each or as a table, so that a new
    arm starts from those like it. An arm that exists takes them in place of any that it had.
    """
    own = None if prior is None else prior_message(prior)
    request = api.AddArmsRequest(bandit=bandit.name, names=name_list(names, "names"), prior=own)
    if features is not None:
        request.replace_features = True
        rows: Any = (
            [features] if isinstance(names, str) and isinstance(features, Mapping) else features
        )
        for name, values in arm_features(rows, len(request.names)).items():
            request.features.add(name=name, values=values)
    yield from bandit.session.call(request, api.AddArmsResponse)


def pause_arms(bandit: Handle, /, names: Names) -> Operation[None]:
    """Pass these arms over until they are resumed."""
    return _set_state(bandit, names, types.ARM_STATE_PAUSED)


def resume_arms(bandit: Handle, /, names: Names) -> Operation[None]:
    """Bring paused arms back. For a graduated or retired one this raises `ConflictError`."""
    return _set_state(bandit, names, types.ARM_STATE_ACTIVE)


def retire_arms(bandit: Handle, /, names: Names) -> Operation[None]:
    """Take arms out of the pool, unless they are reopened. Their updates are still credited."""
    return _set_state(bandit, names, types.ARM_STATE_RETIRED)


def reopen_arms(bandit: Handle, /, names: Names) -> Operation[None]:
    """Make arms active, with their evidence, even if they were retired or had graduated.

    For those, `graduate_after` and `max_arm_age` count from now.
    """
    listed, key = name_list(names, "names"), secrets.token_hex(16)
    request = api.ReopenArmsRequest(bandit=bandit.name, names=listed, key=key)
    yield from bandit.session.call(request, api.ReopenArmsResponse)


def rename_arm(
    bandit: Handle, /, old: str, new: str, *, validate_only: bool = False
) -> Operation[None]:
    """Give an arm another name. It keeps its evidence, its state and its open ids.

    A repeat changes nothing. It raises `ConflictError` if `new` is another arm's name.
    """
    request = api.RenameArmRequest(
        bandit=bandit.name,
        old=scalars.name(old, "old"),
        new=scalars.name(new, "new"),
        key=secrets.token_hex(16),
        validate_only=validate_only,
    )
    yield from bandit.session.call(request, api.RenameArmResponse)


def reset_arms(bandit: Handle, /, names: Names, *, key: str | None = None) -> Operation[None]:
    """Erase arms' counts, so that they start again from the prior. Open ids become `UNKNOWN`.

    They keep their states, priors and features. For 24 hours a repeat with the same `key` changes
    nothing; so give one if you would repeat the call after an error.
    """
    key = secrets.token_hex(16) if key is None else scalars.name(key, "key")
    request = api.ResetArmsRequest(bandit=bandit.name, names=name_list(names, "names"), key=key)
    yield from bandit.session.call(request, api.ResetArmsResponse)


def forget_arms(bandit: Handle, /, names: Names) -> Operation[None]:
    """Erase arms and their counts. An unknown name is passed over."""
    request = api.ForgetArmsRequest(bandit=bandit.name, names=name_list(names, "names"))
    yield from bandit.session.call(request, api.ForgetArmsResponse)


def forget_segments(bandit: Handle, /, names: Iterable[Key] | Key) -> Operation[None]:
    """Erase segments and their counts, as when a user asks to be deleted."""
    segments = segment_names(names)
    yield from send_in_parts(
        lambda part: api.ForgetSegmentsRequest(bandit=bandit.name, names=segments[part]),
        lambda request: bandit.session.call(request, api.ForgetSegmentsResponse),
        len(segments),
    )


def arms(bandit: Handle, /) -> Operation[list[Arm]]:
    """Every arm, in any state, with its counts summed over all buckets."""
    request = api.ListArmsRequest(bandit=bandit.name)
    reply = yield from bandit.session.all_pages(request, api.ListArmsResponse)
    return read(list[Arm], reply.arms)


def graduates(bandit: Handle, /, cursor: str | None = None) -> Operation[Graduates]:
    """The next arms that graduated after `cursor`. There are none once all have been read."""
    request = api.ListGraduatesRequest(bandit=bandit.name, cursor=scalars.text(cursor, "cursor"))
    reply = yield from bandit.session.call(request, api.ListGraduatesResponse)
    return read(Graduates, reply)


def _set_state(bandit: Handle, names: Names, state: types.ArmState) -> Operation[None]:
    listed = name_list(names, "names")
    request = api.SetArmStateRequest(bandit=bandit.name, names=listed, state=state)
    yield from bandit.session.call(request, api.SetArmStateResponse)
