"""From the command's options to its output."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec

from betabucket_cli.console import CommandError
from betabucket_cli.simulation.contenders import Contender, Setup, usual_policies
from betabucket_cli.simulation.declared import parse_prior, read_setup
from betabucket_cli.simulation.labelled import read_labelled
from betabucket_cli.simulation.options import BanditOptions, StudyOptions, WorldOptions
from betabucket_cli.simulation.plot import write_plot
from betabucket_cli.simulation.study import play_all
from betabucket_cli.simulation.summary import print_summary, summarise
from betabucket_cli.simulation.sweeps import Sweep
from betabucket_cli.simulation.world import World
from betabucket_cli.simulation.world_file import read_world
from betabucket_cli.wording import quoted
from betabucket_server.model.buckets import Hashed
from betabucket_server.model.errors import Refusal


def simulate(where: WorldOptions, bandit: BanditOptions, study: StudyOptions) -> None:
    if study.plot is not None:
        _check_plot(study.plot)
    sweep = None if study.sweep is None else Sweep.parse(study.sweep)
    try:
        setup = _declared_setup(bandit)
        world = _world(where, setup)
        if bandit.buckets is not None:
            setup = setup.hashed_into(bandit.buckets, world)
        contenders = [] if sweep is None else sweep.contenders(setup, world)
        policies = study.policies or ([] if sweep else usual_policies(setup, world))
        contenders += [Contender(policy, setup) for policy in dict.fromkeys(policies)]
        outcomes = play_all(contenders, world, study.runs, study.seed)
    except Refusal as refusal:
        raise CommandError(str(refusal)) from None

    summary = summarise(outcomes, world, study.runs, study.seed, sweep)
    if study.json:
        print(msgspec.json.format(msgspec.json.encode(summary)).decode())
    else:
        print_summary(summary)
    if study.plot is not None:
        write_plot(outcomes, summary.title, study.plot)


def _check_plot(path: Path) -> None:
    if path.suffix.lower() not in (".html", ".htm"):
        raise CommandError(f"--plot writes a web page; name it {path.stem}.html")
    if not path.parent.is_dir():
        raise CommandError(f"--plot: there is no folder {path.parent}; create it first")


def _declared_setup(options: BanditOptions) -> Setup:
    if options.name is not None and options.file is None:
        raise CommandError("--name chooses a bandit from the file given with --bandit")
    setup = Setup() if options.file is None else read_setup(options.file, options.name)
    return setup if options.prior is None else setup.with_settings(prior=parse_prior(options.prior))


def _world(options: WorldOptions, setup: Setup) -> World:
    if options.table is None and (options.label or options.features):
        raise CommandError("--label and --features name the columns of a --table")
    match options.file, options.rates, options.table:
        case Path() as file, None, None:
            world = read_world(file)
        case None, str(rates), None:
            world = World.of_rates([_rate(text) for text in rates.split(",")])
        case None, None, Path() as table:
            hashed = setup.buckets.features if isinstance(setup.buckets, Hashed) else ()
            named = options.features and [name.strip() for name in options.features.split(",")]
            if options.label is None or not (named or hashed):
                raise CommandError("--table needs a --label, and --features to make its contexts")
            world = read_labelled(table, options.label, named or hashed)
        case _:
            raise CommandError("give one world: a TOML file, --rates 0.02,0.05, or a --table")
    given: dict[str, Any] = {key: value for key, value in options.pace.items() if value is not None}
    return replace(world, **given)


def _rate(text: str) -> float:
    with suppress(ValueError):
        if 0 <= (rate := float(text)) <= 1:
            return rate
    raise CommandError(f"--rates: {quoted(text)} is not a rate from 0 to 1")
