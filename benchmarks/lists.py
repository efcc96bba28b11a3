"""Learned position weights against equal ones: `python -m benchmarks.lists`."""

import argparse
import tempfile
from typing import get_args

import numpy as np

from benchmarks.list_worlds import (
    RANKED,
    SLOTTED,
    WORLDS,
    Policy,
    play_lists,
    play_rerank,
    play_slot,
)
from betabucket import Client
from betabucket_server.journal.stores import open_store
from betabucket_server.rpc.server import Server


def measure(client: Client, names: list[str], lists: int, seeds: range) -> None:
    print("Means of the runs, and in brackets the worst.")
    print("world | policy | late clicks | all clicks | error of rates | error of weights")
    for name in names:
        for policy in get_args(Policy):
            runs = np.array([play_lists(client, WORLDS[name], policy, lists, s) for s in seeds])
            worst = [*runs[:, :2].min(axis=0), *runs[:, 2:].max(axis=0)]
            figures = (f"{a:.1%} ({b:.1%})" for a, b in zip(runs.mean(axis=0), worst, strict=True))
            print(name, policy, *figures, sep=" | ", flush=True)


def measure_rerank(client: Client, lists: int, seeds: range) -> None:
    print("world | policy | the last story's mean place | lists with it in the first open place")
    for name, world in RANKED.items():
        for policy in get_args(Policy):
            places = np.array([play_rerank(client, world, policy, lists, s) for s in seeds])
            means, on_top = places.mean(axis=1), np.mean(places == world.protected_slots + 1)
            place = f"{means.mean():.2f} ({means.min():.2f} to {means.max():.2f})"
            print(name, policy, place, f"{on_top:.1%}", sep=" | ", flush=True)


def measure_slot(client: Client, lists: int, seeds: range) -> None:
    print("world | policy | what the story of 6% reads | all clicks")
    for name, world in SLOTTED.items():
        for policy in get_args(Policy):
            rates, clicks = np.array([play_slot(client, world, policy, lists, s) for s in seeds]).T
            read = f"{rates.mean():.1%} ({rates.min():.1%} to {rates.max():.1%})"
            print(name, policy, read, f"{clicks.mean():.1%}", sep=" | ", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lists", type=int, default=100_000, help="in each run")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--seed", type=int, default=1000, help="of the first run")
    parser.add_argument("--only", default="", help='part of a world\'s name, "rerank" or "slot"')
    options = parser.parse_args()
    seeds = range(options.seed, options.seed + options.runs)
    with tempfile.TemporaryDirectory() as folder:
        server = Server(open_store(folder), "127.0.0.1:0", seed=options.seed)
        try:
            with Client(server.address, timeout=120) as client:
                names = [name for name in WORLDS if options.only in name]
                measure(client, names, options.lists, seeds)
                if options.only in "rerank":
                    measure_rerank(client, options.lists, seeds)
                if options.only in "slot":
                    measure_slot(client, options.lists, seeds)
        finally:
            server.stop(grace=0)


if __name__ == "__main__":
    main()
