"""From the command's options to its output."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec

from betabucket_cli.console import CommandError, progress_bar
from betabucket_cli.files import check_html_path
from betabucket_cli.simulation.contenders import Contender, Setup, usual_policies
from betabucket_cli.simulation.declared import parse_prior, read_setup
from betabucket_cli.simulation.labelled import read_labelled
from betabucket_cli.simulation.options import SimulateOptions
from betabucket_cli.simulation.play import Outcome
from betabucket_cli.simulation.plot import write_plot
from betabucket_cli.simulation.summary import print_summary, summarise
from betabucket_cli.simulation.sweeps import Sweep
from betabucket_cli.simulation.world import World
from betabucket_cli.simulation.world_file import read_world
from betabucket_cli.wording import quoted
from betabucket_server.model.buckets import Hashed
from betabucket_server.model.errors import Refusal


def simulate(options: SimulateOptions) -> None:
    if options.plot is not None:
        check_html_path(options.plot)
    sweep = None if options.sweep is None else Sweep.parse(options.sweep)
    try:
        setup = _declared_setup(options)
        world = _world(options, setup)
        if options.buckets is not None:
            setup = setup.hashed_into(options.buckets, world)
        contenders = [] if sweep is None else sweep.contenders(setup, world)
        policies = options.policy or ([] if sweep else usual_policies(setup, world))
        contenders += [Contender(policy, setup) for policy in dict.fromkeys(policies)]
        outcomes = _play_all(contenders, world, options)
    except Refusal as refusal:
        raise CommandError(str(refusal)) from None

    summary = summarise(outcomes, world, options.runs, options.seed, sweep)
    if options.json:
        print(msgspec.json.format(msgspec.json.encode(summary)).decode())
    else:
        print_summary(summary)
    if options.plot is not None:
        write_plot(outcomes, summary.title, options.plot)


def _play_all(
    contenders: list[Contender], world: World, options: SimulateOptions
) -> dict[str, Outcome]:
    outcomes: dict[str, Outcome] = {}

    def show(done: float) -> None:
        show_bar(contender.name, (len(outcomes) + done) / len(contenders))

    with progress_bar() as show_bar:
        for contender in contenders:
            outcomes[contender.name] = contender.play(world, options.runs, options.seed, show)
    return outcomes


def _declared_setup(options: SimulateOptions) -> Setup:
    if options.name is not None and options.bandit is None:
        raise CommandError("--name chooses a bandit from the file given with --bandit")
    setup = Setup() if options.bandit is None else read_setup(options.bandit, options.name)
    return setup if options.prior is None else setup.with_settings(prior=parse_prior(options.prior))


def _world(options: SimulateOptions, setup: Setup) -> World:
    if options.table is None and (options.label or options.features):
        raise CommandError("--label and --features name the columns of a --table")
    match options.world, options.rates, options.table:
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
    pace = {"decisions": options.decisions, "batch": options.batch, "delay": options.delay}
    given: dict[str, Any] = {key: value for key, value in pace.items() if value is not None}
    return replace(world, **given)


def _rate(text: str) -> float:
    with suppress(ValueError):
        if 0 <= (rate := float(text)) <= 1:
            return rate
    raise CommandError(f"--rates: {quoted(text)} is not a rate from 0 to 1")
