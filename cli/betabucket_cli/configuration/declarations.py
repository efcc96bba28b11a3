"""Bandits as a TOML file declares them, in `[bandits.NAME]` tables. See docs/configuration.md."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from betabucket import Bandit, Buckets, Client, Features, Hashed, Prior, Segments, Settings
from betabucket.errors import ConflictError, InvalidRequestError, LimitExceededError
from betabucket.settings import KINDS
from betabucket_cli.configuration.toml_file import Section
from betabucket_cli.wording import quoted
from betabucket_server.model import limits

_READERS: dict[str, Callable[[Section, str], Any]] = {
    "duration": Section.duration,
    "number": Section.number,
    "whole": Section.whole,
    "flag": Section.flag,
    "text": Section.text,
    "choice": Section.text,
    "weights": Section.weights,
}
SETTING_READERS = {name: _READERS[kind] for name, kind in KINDS.items()}
_PRIOR_FORMS: dict[tuple[str, ...], Callable[..., Prior]] = {
    ("alpha", "beta"): Prior,
    ("mean", "strength"): Prior.from_mean,
    ("mean", "low", "high"): Prior.from_range,
}
_PRIOR_KEYS = dict.fromkeys(key for form in _PRIOR_FORMS for key in form)
_PRIOR_ADVICE = (
    'write "learned", { alpha = 1, beta = 99 }, { mean = 0.01, strength = 100 } '
    "or { mean = 0.27, low = 0.21, high = 0.35 }"
)
_BUCKET_FORMS = (("segments", "other"), ("features", "count", "seed"), ("names", "numbers"))
_BUCKET_KEYS = [key for form in _BUCKET_FORMS for key in form]
_BUCKET_ADVICE = (
    "write { names = […], numbers = […] } to learn from features, "
    "{ features = […], count = 256 } to hash them, or { segments = […] }"
)

ArmFeatures = dict[str, dict[str, str]]


@dataclass(frozen=True)
class Declaration:
    """What a bandit should be. All that the file leaves out has its default."""

    name: str
    arms: list[str]
    arm_features: ArmFeatures
    """Empty where the file only lists its arms, and so says nothing of their features."""
    buckets: Buckets
    prior: Prior
    settings: Settings
    section: Section
    renamed: dict[str, str]
    """The new name for each old one."""
    reopened: list[str]

    def create(self, client: Client, *, validate_only: bool = False) -> Bandit:
        with refusals_located(self.section):
            return client.create_bandit(
                self.name,
                self.arms,
                self.buckets,
                self.prior,
                validate_only=validate_only,
                **asdict(self.settings),
            )


def read_declarations(path: Path) -> list[Declaration]:
    document = Section.load(path)
    document.allow(["bandits"])
    if not document.values.get("bandits"):
        raise document.error(None, "no bandit is declared; start one with [bandits.NAME]")
    if not isinstance(document.values["bandits"], dict):
        raise document.error("bandits", "give each bandit a table of its own: [bandits.NAME]")
    bandits = document.section("bandits")
    return [read_declaration(name, bandits.section(name)) for name in bandits.values]


def read_declaration(name: str, section: Section) -> Declaration:
    """Read one bandit's table. The ranges of its values are the server's to check."""
    for parent, keys in (("buckets", _BUCKET_KEYS), ("prior", _PRIOR_KEYS)):
        for key in filter(section.__contains__, keys):
            raise section.error(key, f"this belongs in {parent}: {parent} = {{ {key} = … }}")
    if "reset" in section:
        raise section.error("reset", f"apply deletes no count; use betabucket arms {name} reset")
    section.allow(["arms", "renamed", "reopened", "buckets", "prior", *SETTING_READERS])
    settings = {key: read(section, key) for key, read in SETTING_READERS.items() if key in section}
    buckets = read_buckets(section.section("buckets")) if "buckets" in section else Segments()
    prior = read_prior(section) if "prior" in section else Prior(1, 1)
    if isinstance(buckets, Features) and prior == Prior(1, 1):  # as the server reads it
        prior = Prior.learned()
    arms, features = read_arms(section, buckets) if "arms" in section else ([], {})
    renamed = read_renamed(section.section("renamed"), arms) if "renamed" in section else {}
    reopened = section.names("reopened") if "reopened" in section else []
    return Declaration(
        name, arms, features, buckets, prior, Settings(**settings), section, renamed, reopened
    )


def read_renamed(section: Section, arms: list[str]) -> dict[str, str]:
    renamed = {old: section.text(old) for old in section.values}
    if reused := renamed.keys() & {*arms, *renamed.values()}:  # A second run would rename again.
        problem = f"the file uses the old name {quoted(min(reused))} too; give only the new one"
        raise section.error(None, problem)
    return renamed


def read_arms(section: Section, buckets: Buckets) -> tuple[list[str], ArmFeatures]:
    """A list of names or, under `Features`, a table of each arm's own features."""
    value, example = section.values["arms"], 'arms = { s1 = { topic = "sport" }, s2 = {} }'
    if isinstance(value, list) and any(isinstance(each, dict) for each in value):
        raise section.error("arms", f"to give arms features, write a table by name: {example}")
    if not isinstance(value, dict):
        return list(dict.fromkeys(section.names("arms"))), {}
    if not isinstance(buckets, Features):
        problem = "give a list of names; arms have features only with buckets = { names = […] }"
        raise section.error("arms", problem)
    arms = section.section("arms")
    return list(value), {arm: _features_of(arms.section(arm)) for arm in value}


def _features_of(arm: Section) -> dict[str, str]:
    """Checked here, since the server can check them only by storing them."""
    features = {name: text for name in arm.values if (text := arm.feature_value(name))}
    for name, text in features.items():
        if not all(0 < len(each.encode()) <= limits.NAME_BYTES for each in (name, text)):
            raise arm.error(name, f"a name and a value each have 1 to {limits.NAME_BYTES} bytes")
    if len(features) > limits.ARM_FEATURES:
        raise arm.error(None, f"an arm has up to {limits.ARM_FEATURES} features; give it fewer")
    return features


def read_prior(section: Section) -> Prior:
    value = section.values["prior"]
    if value in ("learned", {"learned": True}):
        return Prior.learned()
    if isinstance(value, dict):
        prior = section.section("prior")
        prior.allow(_PRIOR_KEYS)
        for form, make in _PRIOR_FORMS.items():
            if set(form) == set(value):
                with refusals_located(prior):
                    return make(*map(prior.number, form))
    raise section.error("prior", f"{quoted(value)} is not a prior; {_PRIOR_ADVICE}")


def read_buckets(buckets: Section) -> Buckets:
    buckets.allow(_BUCKET_KEYS)
    given = [keys[0] for form in _BUCKET_FORMS if (keys := [k for k in form if k in buckets])]
    if len(given) > 1:
        raise buckets.error(given[1], f"this does not go with {given[0]}; {_BUCKET_ADVICE}")
    if "names" in buckets or "numbers" in buckets:
        names, numbers = (buckets.names(k) if k in buckets else [] for k in ("names", "numbers"))
        return Features(names, numbers=numbers)
    if "features" in buckets and "count" not in buckets:
        raise buckets.error("count", f"this is missing; {_BUCKET_ADVICE}")
    if "count" in buckets or "seed" in buckets:
        seed = buckets.whole("seed") if "seed" in buckets else 0
        return Hashed(buckets.names("features"), buckets.whole("count"), seed=seed)
    if not buckets.values:
        return Segments()
    if not (names := buckets.names("segments")):
        raise buckets.error("segments", "name a segment, or leave buckets out to allow any name")
    return Segments(names, other=buckets.text("other") if "other" in buckets else None)


@contextmanager
def refusals_located(section: Section, *kinds: type[Any]) -> Iterator[None]:
    """Point a refusal by the client or the server, or one of these `kinds`, at its line."""
    kinds += (InvalidRequestError, LimitExceededError, ConflictError)
    try:
        yield
    except kinds as error:
        key = "arms" if error.field == "names" else error.field
        if key in _BUCKET_KEYS and "buckets" in section:
            section = section.section("buckets")
        problem = str(error).partition(": ")[2] if error.field else str(error)
        raise section.error(key if key in section else None, problem) from error
