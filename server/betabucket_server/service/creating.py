"""Creates a bandit, or finds that the one of that name is what the caller declares."""

import secrets
from collections.abc import Collection, Sequence

import numpy as np

from betabucket_server.model import limits
from betabucket_server.model.buckets import Buckets, Features, Segments
from betabucket_server.model.errors import Mismatch
from betabucket_server.model.format.snapshots import Definition
from betabucket_server.model.settings import Settings
from betabucket_server.model.state import saving
from betabucket_server.model.state.bandit import Bandit
from betabucket_server.model.state.configuring import suited_to
from betabucket_server.service import managing
from betabucket_server.service.live import Description, new_tag
from betabucket_server.service.registry import Registry


def create(
    registry: Registry,
    name: str,
    arms: Sequence[str],
    buckets: Buckets,
    settings: Settings,
    validate_only: bool = False,
    left_out: Collection[str] = (),
) -> Description:
    """Create a bandit, or return the one that matches, with any arms that it lacked."""
    settings = suited_to(buckets, settings)
    settings.check()
    while (live := registry.fresh(name)) is None:
        count = len(registry.in_memory()) + 1
        limits.within("bandit", count, limits.BANDITS, "bandits", "delete some")
        secret = np.frombuffer(bytearray(secrets.token_bytes(16)), np.uint64)
        salt = int(registry.random(name, "salt").integers(2**63))
        created_at = round(registry.clock.read()[0] * 1000) / 1000
        definition = Definition(buckets, settings, created_at, secret, salt, knows_places=True)
        bandit = saving.create(definition, arms, new_tag())
        if validate_only:
            return Description(name, bandit)
        capture = saving.capture(bandit)
        registry.store.create(name, 0, dict(capture.encoded()), capture.version)
    with live.state as (bandit, _):
        _check_match(name, bandit, buckets, settings, left_out)
    managing.add_arms(live, managing.missing_arms(live, arms), validate_only=validate_only)
    return live.describe()


def _check_match(
    name: str, bandit: Bandit, buckets: Buckets, settings: Settings, left_out: Collection[str]
) -> None:
    first, present = bandit.definition.first_buckets, bandit.buckets
    if buckets not in (first, present) and not _lies_between(first, buckets, present):
        text = f"{name} has {str(bandit.buckets)[:300]}, not {str(buckets)[:300]}"
        if isinstance(buckets, Features) and bandit.features is not None:
            raise Mismatch("buckets", f"{text}; use configure to change its features")
        if _lies_between(first, present, buckets):
            raise Mismatch("buckets", f"{text}; use configure to add segments")
        raise Mismatch("buckets", f"{text}; buckets cannot change, so use another name")
    had = bandit.definition.first_settings, bandit.settings
    if not any(settings.describes(each, left_out) for each in had):
        fields = settings.differences(bandit.settings)
        differences = "; ".join(
            f"{field} is {getattr(bandit.settings, field)}, not {getattr(settings, field)}"
            for field in fields
        )
        text = f"{name} exists, and its {differences}; use configure to change it"
        raise Mismatch(fields[0], text)


def _lies_between(fewest: Buckets, some: Buckets, most: Buckets) -> bool:
    if isinstance(fewest, Segments) and isinstance(some, Segments) and isinstance(most, Segments):
        return some.includes(fewest) and most.includes(some)
    return False
