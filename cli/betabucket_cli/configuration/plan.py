"""The difference between a declared bandit and the live one, and how to remove it."""

from dataclasses import asdict, dataclass, field, replace
from typing import Any

from betabucket import (
    ArmState,
    Bandit,
    Buckets,
    Client,
    Features,
    Hashed,
    NotFoundError,
    Prior,
    Segments,
    Settings,
)
from betabucket_cli.configuration.declarations import (
    SETTING_READERS,
    ArmFeatures,
    Declaration,
    refusals_located,
)
from betabucket_cli.configuration.durations import format_duration
from betabucket_cli.configuration.toml_file import Section
from betabucket_cli.wording import listed, quoted, suggestion


@dataclass(frozen=True)
class Plan:
    """What applying a declaration would do. Nothing in it removes an arm, a count or a bandit."""

    declaration: Declaration
    live: Bandit | None
    changes: dict[str, tuple[Any, Any]]
    """Each setting's present and declared value. A new bandit's present ones are the defaults.

    `buckets` is among them where a live bandit's `Features` or declared segments differ.
    """
    new_arms: list[str]
    undeclared_arms: list[str]
    arm_changes: dict[str, tuple[dict[str, str], dict[str, str]]]
    """The present and declared features of each arm, new or not, for which they differ."""
    renamed: dict[str, str] = field(default_factory=dict)
    reopened: list[str] = field(default_factory=list)

    @property
    def action(self) -> str:
        if self.live is None:
            return "create"
        work = self.changes, self.new_arms, self.arm_changes, self.renamed, self.reopened
        return "change" if any(work) else "none"

    def carry_out(self, client: Client) -> None:
        # An arm with features is added with them, so that it is never served without.
        plain = [arm for arm in self.new_arms if arm not in self.arm_changes]
        bandit = self.live or replace(self.declaration, arms=plain).create(client)
        # Settings first: a pool's new arms must not be served under the old ones.
        self.configure()
        for old, new in self.renamed.items():
            bandit.rename_arm(old, new)
        if self.reopened:
            bandit.reopen_arms(self.reopened)
        if self.live is not None and plain:
            bandit.add_arms(plain)
        if self.arm_changes:
            rows = [new for _, new in self.arm_changes.values()]
            with refusals_located(self.declaration.section):
                bandit.add_arms(list(self.arm_changes), features=rows)

    def configure(self, validate_only: bool = False) -> None:
        """The server refuses this if someone has changed the same settings since the plan."""
        if self.live is not None and self.changes:
            declared = {name: new for name, (_, new) in self.changes.items()}
            with refusals_located(self.declaration.section):
                self.live.configure(validate_only=validate_only, **declared)


def make_plan(client: Client, declaration: Declaration) -> Plan:
    """Have the server check every part of a declaration, and store nothing."""
    try:
        with refusals_located(declaration.section):
            live = client.bandit(declaration.name)
    except NotFoundError:
        declaration.create(client, validate_only=True)
        changes = _changes(Prior(1, 1), Settings(), declaration)
        return Plan(declaration, None, changes, declaration.arms, [], _arm_changes({}, declaration))

    info, arms = live.info(), {arm.name: arm for arm in live.arms()}
    renamed = {old: new for old, new in declaration.renamed.items() if old in arms}
    for old, new in renamed.items():
        with refusals_located(declaration.section.section("renamed")):
            live.rename_arm(old, new, validate_only=True)
        if new in arms:
            raise declaration.section.error("renamed", f"two arms cannot both be {quoted(new)}")
        arms[new] = arms.pop(old)
    changes = _changes(info.prior, info.settings, declaration)
    if _canonical(info.buckets) != _canonical(declaration.buckets):
        changes["buckets"] = info.buckets, declaration.buckets
    if "buckets" in changes and not _can_change(*changes["buckets"]):
        raise declaration.section.error(
            "buckets",
            f"the bandit has {describe_buckets(info.buckets)}, not "
            f"{describe_buckets(declaration.buckets)}. Buckets cannot change, but for more "
            "declared segments, since the counts are kept by them; put these back, or declare a "
            "bandit of another name",
        )
    declared = set(declaration.arms)
    plan = Plan(
        declaration,
        live,
        changes,
        [arm for arm in declaration.arms if arm not in arms],
        [arm for arm in arms if arm not in declared],
        _arm_changes({name: arm.features for name, arm in arms.items()}, declaration),
        renamed,
        _to_reopen({name: arm.state for name, arm in arms.items()}, declaration),
    )
    plan.configure(validate_only=True)
    if plan.new_arms:  # declaring the bandit as it now is checks just the arms
        as_it_is = replace(
            declaration,
            arms=plan.new_arms,
            buckets=info.buckets,
            prior=info.prior,
            settings=info.settings,
        )
        as_it_is.create(client, validate_only=True)
    return plan


def _can_change(present: Buckets, declared: Buckets) -> bool:
    if isinstance(present, Segments) and isinstance(declared, Segments):
        kept = {*(present.names or ())} <= {*(declared.names or ()), declared.other}
        return bool(present.names) and kept and present.other in (None, declared.other)
    return isinstance(present, Features) and isinstance(declared, Features)


def _to_reopen(states: dict[str, ArmState], to: Declaration) -> list[str]:
    for arm in to.reopened:
        if arm not in states and arm not in to.arms:
            advice = suggestion(arm, states)
            raise to.section.error("reopened", f"there is no arm {quoted(arm)}; {advice}")
    return [arm for arm in to.reopened if states.get(arm) in (ArmState.RETIRED, ArmState.GRADUATED)]


def _changes(prior: Prior, settings: Settings, to: Declaration) -> dict[str, tuple[Any, Any]]:
    present = {"prior": prior} | asdict(settings)
    declared = {"prior": to.prior} | asdict(to.settings)
    return {name: (old, declared[name]) for name, old in present.items() if old != declared[name]}


def _arm_changes(
    present: ArmFeatures, to: Declaration
) -> dict[str, tuple[dict[str, str], dict[str, str]]]:
    pairs = {arm: (present.get(arm, {}), new) for arm, new in to.arm_features.items()}
    return {arm: (old, new) for arm, (old, new) in pairs.items() if old != new}


def _canonical(buckets: Buckets) -> object:
    if not isinstance(buckets, Segments) or buckets.names is None:
        return buckets
    return {*buckets.names, buckets.other}, buckets.other


def describe_buckets(buckets: Buckets) -> str:
    if isinstance(buckets, Hashed):
        return f"{listed(buckets.features)} hashed into {buckets.count:,} with seed {buckets.seed}"
    if isinstance(buckets, Features):
        return f"features {listed(feature_kinds(buckets), str)}"
    if buckets.names is None:
        return "open segments"
    other = f" with any other going to {quoted(buckets.other)}" if buckets.other else ""
    return f"segments {listed(buckets.names)}{other}"


def feature_kinds(features: Features) -> list[str]:
    """Each feature in words. One that changes its kind is another feature."""
    return [*map(quoted, features.names), *(f"{quoted(n)} (a number)" for n in features.numbers)]


def describe_setting(name: str, value: Any) -> str:
    if value is None:
        return "off"
    if isinstance(value, Prior):
        return "learned" if value.is_learned else f"Beta({value.alpha:.10g}, {value.beta:.10g})"
    if SETTING_READERS[name] is Section.duration:
        return format_duration(value)
    if isinstance(value, tuple):
        return f"[{', '.join(f'{each:.15g}' for each in value)}]"
    if isinstance(value, bool):
        return "true" if value else "false"
    return value if isinstance(value, str) else f"{value:.15g}"
