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
from betabucket_cli.simulation.options import PolicyName, SimulateOptions
from betabucket_cli.simulation.play import Outcome
from betabucket_cli.simulation.plot import write_plot
from betabucket_cli.simulation.summary import print_summary, result_of, title_of
from betabucket_cli.simulation.sweeps import swept_setups, verdict_on
from betabucket_cli.simulation.world import World
from betabucket_cli.simulation.world_file import read_world
from betabucket_cli.wording import quoted
from betabucket_server.model.buckets import Features
from betabucket_server.model.errors import Refusal


def simulate(options: SimulateOptions) -> None:
    if options.plot is not None:
        check_html_path(options.plot)
    try:
        setup = _declared_setup(options)
        world = _world(options, setup)
        if options.buckets is not None:
            setup = setup.hashed_into(options.buckets, world)
        swept = {} if options.sweep is None else swept_setups(options.sweep, setup, world)
        contenders = {name: Contender(PolicyName.THOMPSON, each) for name, each in swept.items()}
        policies = options.policy or ([] if swept else usual_policies(setup, world))
        contenders |= {policy.value: Contender(policy, setup) for policy in policies}
        outcomes = _play_all(contenders, world, options)
    except Refusal as refusal:
        raise CommandError(str(refusal)) from None

    results = [result_of(name, outcome, world) for name, outcome in outcomes.items()]
    results.sort(key=lambda result: result.regret)
    verdict = verdict_on({name: outcomes[name] for name in swept}) if swept else None
    if options.json:
        sizes = {name: getattr(world, name) for name in ("arms", "contexts", "decisions", "batch")}
        played = {"runs": options.runs, "seed": options.seed, "results": results, "sweep": verdict}
        print(msgspec.json.format(msgspec.json.encode(sizes | played)).decode())
    else:
        print_summary(title_of(world, options.runs), results, verdict)
    if options.plot is not None:
        write_plot(outcomes, title_of(world, options.runs), options.plot)


def _play_all(
    contenders: dict[str, Contender], world: World, options: SimulateOptions
) -> dict[str, Outcome]:
    outcomes: dict[str, Outcome] = {}

    def show(done: float) -> None:
        show_bar(name, (len(outcomes) + done) / len(contenders))

    with progress_bar() as show_bar:
        for name, contender in contenders.items():
            outcomes[name] = contender.play(world, options.runs, options.seed, show)
    return outcomes


def _declared_setup(options: SimulateOptions) -> Setup:
    if options.name is not None and options.bandit is None:
        raise CommandError("--name chooses a bandit from the file given with --bandit")
    setup = Setup() if options.bandit is None else read_setup(options.bandit, options.name)
    return setup if options.prior is None else setup.with_settings(prior=parse_prior(options.prior))


def _world(options: SimulateOptions, setup: Setup) -> World:
    if options.table is None and (options.label or options.features or options.numbers):
        raise CommandError("--label, --features and --numbers name the columns of a --table")
    match options.world, options.rates, options.table:
        case Path() as file, None, None:
            world = read_world(file)
        case None, str(rates), None:
            world = World.of_rates([_rate(text) for text in rates.split(",")])
        case None, None, Path() as table:
            world = _labelled(table, options, setup)
        case _:
            raise CommandError("give one world: a TOML file, --rates 0.02,0.05, or a --table")
    pace = {"decisions": options.decisions, "batch": options.batch, "delay": options.delay}
    given: dict[str, Any] = {key: value for key, value in pace.items() if value is not None}
    return replace(world, **given)


def _labelled(table: Path, options: SimulateOptions, setup: Setup) -> World:
    """The options name the features, or else the bandit does."""
    if options.label is None:
        raise CommandError("--table needs a --label, its column of classes")
    names = _listed(options.features) or [*setup.features] or None
    declared = setup.buckets.numbers if isinstance(setup.buckets, Features) else ()
    numbers = [*_listed(options.numbers), *declared]
    return read_labelled(
        table,
        options.label,
        names,
        numbers,
        options.decimal,
        options.missing or (),
        options.not_missing or (),
    )


def _listed(text: str | None) -> list[str]:
    return [name.strip() for name in text.split(",")] if text else []


def _rate(text: str) -> float:
    with suppress(ValueError):
        if 0 <= (rate := float(text)) <= 1:
            return rate
    raise CommandError(f"--rates: {quoted(text)} is not a rate from 0 to 1")
