"""Bandits as a TOML file declares them, in `[bandits.NAME]` tables. See docs/configuration.md."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from betabucket import Bandit, Buckets, Client, Hashed, Prior, Segments, Settings
from betabucket.errors import ConflictError, InvalidRequestError, LimitExceededError
from betabucket.settings import KINDS
from betabucket_cli.configuration.toml_file import Section
from betabucket_cli.wording import quoted

_READERS: dict[str, Callable[[Section, str], Any]] = {
    "duration": Section.duration,
    "number": Section.number,
    "whole": Section.whole,
    "flag": Section.flag,
    "text": Section.text,
    "choice": Section.text,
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
_SEGMENT_KEYS = ("segments", "other")
_HASH_KEYS = ("features", "count", "seed")


@dataclass(frozen=True)
class Declaration:
    """What a bandit should be. All that the file leaves out has its default."""

    name: str
    arms: list[str]
    buckets: Buckets
    prior: Prior
    settings: Settings
    section: Section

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
    for parent, keys in (("buckets", (*_SEGMENT_KEYS, *_HASH_KEYS)), ("prior", _PRIOR_KEYS)):
        for key in filter(section.__contains__, keys):
            raise section.error(key, f"this belongs in {parent}: {parent} = {{ {key} = … }}")
    section.allow(["arms", "buckets", "prior", *SETTING_READERS])
    settings = {key: read(section, key) for key, read in SETTING_READERS.items() if key in section}
    return Declaration(
        name,
        list(dict.fromkeys(section.names("arms"))) if "arms" in section else [],
        read_buckets(section.section("buckets")) if "buckets" in section else Segments(),
        read_prior(section) if "prior" in section else Prior(1, 1),
        Settings(**settings),
        section,
    )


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
    buckets.allow([*_SEGMENT_KEYS, *_HASH_KEYS])
    if any(key in buckets for key in _HASH_KEYS):
        if any(key in buckets for key in _SEGMENT_KEYS):
            raise buckets.error(None, "give segments, or features and count, but not both")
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
        if key in (*_SEGMENT_KEYS, *_HASH_KEYS) and "buckets" in section:
            section = section.section("buckets")
        problem = str(error).partition(": ")[2] if error.field else str(error)
        raise section.error(key if key in section else None, problem) from error
