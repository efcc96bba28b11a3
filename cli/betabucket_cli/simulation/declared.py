"""Turns what a user declares of a bandit into the model's terms, as the server would."""

from dataclasses import asdict
from pathlib import Path

from betabucket.buckets import buckets_message
from betabucket.settings import settings_message
from betabucket_cli.configuration.declarations import read_declarations, refusals_located
from betabucket_cli.console import CommandError
from betabucket_cli.simulation.contenders import LEARNED, Setup
from betabucket_cli.wording import listed, quoted, suggestion
from betabucket_server.model.errors import Refusal
from betabucket_server.model.settings import Prior
from betabucket_server.model.state.configuring import suited_to
from betabucket_server.rpc.messages import requests
from betabucket_server.rpc.messages.settings import read_settings


def read_setup(path: Path, name: str | None) -> Setup:
    """Read one bandit from a file that `apply` takes. A file of one needs no `name`."""
    declarations = {declaration.name: declaration for declaration in read_declarations(path)}
    if name is None and len(declarations) > 1:
        raise CommandError(f"{path} declares {listed(declarations)}; choose one with --name")
    if name is not None and name not in declarations:
        raise CommandError(f"{path} has no bandit {quoted(name)}; {suggestion(name, declarations)}")
    declaration = declarations[name or next(iter(declarations))]
    with refusals_located(declaration.section, Refusal):
        buckets = requests.buckets(buckets_message(declaration.buckets))
        message = settings_message({"prior": declaration.prior, **asdict(declaration.settings)})
        settings = suited_to(buckets, read_settings(message))
        settings.check()
    return Setup(buckets, settings)


def parse_prior(text: str) -> Prior:
    if text == "learned":
        return LEARNED
    try:
        alpha, beta = map(float, text.split(","))
    except ValueError:
        problem = f"{quoted(text)} is not a prior; write learned, or α and β as in 1,99"
        raise CommandError(f"--prior: {problem}") from None
    return Prior(alpha, beta)
