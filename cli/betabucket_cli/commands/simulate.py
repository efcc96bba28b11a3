"""`betabucket simulate`."""

from betabucket_cli.simulation.options import SimulateOptions


def command(options: SimulateOptions) -> None:
    """Compare policies and settings by their regret, in a world of known rates. Needs no server."""
    from betabucket_cli.simulation.simulate import simulate

    simulate(options)
