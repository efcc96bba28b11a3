"""This tree's speed beside the last release's, in one run. Run it on an otherwise idle machine.

Three contenders take turns, each with a client process and a server process of its own: this
tree, the release, and the release again, whose ratio to the first shows what is only noise.
"""

import argparse
import itertools
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.contender import IMPORTED_ROWS
from benchmarks.importing import write_log
from tests.upgrades.release import COMMIT, ROOT, NoHistory, Tree, released_tree

# Every contender runs this tree's benchmark, with its own tree's client.
_CLIENT = f"""
import sys
sys.path.insert(0, {str(ROOT)!r})
from benchmarks.contender import main
main(*sys.argv[1:])
"""


class Contender:
    def __init__(self, client: subprocess.Popen[str]) -> None:
        self._client = client

    def ready_for(self) -> str:
        """Wait until it has set up its next measure, and return its name. Empty after the last."""
        name = self._client.stdout.readline().strip()
        if not name and self._client.wait():
            raise SystemExit("a contender failed")
        return name

    def take_turn(self) -> float:
        """Return its seconds a call."""
        print("turn", file=self._client.stdin, flush=True)
        return float(self._client.stdout.readline())

    def move_on(self) -> None:
        print("next", file=self._client.stdin, flush=True)


@contextmanager
def contender(tree: Tree, log: Path) -> Iterator[Contender]:
    with ExitStack() as running:

        def start(*arguments: object) -> subprocess.Popen[str]:
            process = tree.start(*arguments, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
            running.enter_context(process)
            running.callback(process.kill)
            return process

        store = running.enter_context(TemporaryDirectory(prefix="betabucket-"))
        options = "--store", store, "--listen", "127.0.0.1:0", "--log-level", "warning"
        announcement = start("-m", "betabucket_cli", "serve", *options).stdout.readline()
        if not announcement:
            raise SystemExit(f"the server of {tree.folder} did not start")
        yield Contender(start("-c", _CLIENT, announcement.split()[-1], log))


def take_turns(contenders: list[Contender], rounds: int) -> np.ndarray:
    """Return seconds a call, by contender and round.

    A server's snapshots can spill into the next contender's turn, so every order is used in turn.
    """
    seconds = np.empty((len(contenders), rounds))
    orders = itertools.cycle(itertools.permutations(range(len(contenders))))
    for number in range(rounds):
        for place in next(orders):
            seconds[place, number] = contenders[place].take_turn()
    return seconds


def with_spread(ratios: np.ndarray) -> str:
    low, median, high = np.percentile(ratios, [25, 50, 75])
    return f"{median:.2f} ({low:.2f} to {high:.2f})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=12, help="turns for each, at each measure")
    rounds = parser.parse_args().rounds
    if rounds < 1:
        parser.error("--rounds must be at least 1")
    try:
        release = released_tree()
    except NoHistory as reason:
        raise SystemExit(str(reason)) from None

    with ExitStack() as running:
        log = Path(running.enter_context(TemporaryDirectory()), "clicks.csv")
        write_log(log, IMPORTED_ROWS, segments=100)
        trees = Tree(ROOT), release, release
        contenders = [running.enter_context(contender(tree, log)) for tree in trees]
        print(f"Speed ÷ that of {COMMIT}, so above 1 is faster: the median round, and quartiles.")
        print(f"{'':<30}{'release, ms':>12}{'this tree':>23}{'the release again':>23}")
        while names := {each.ready_for() for each in contenders} - {""}:
            (name,) = names
            ours, released, control = take_turns(contenders, rounds)
            ratios = f"{with_spread(released / ours):>23}{with_spread(released / control):>23}"
            print(f"{name:<30}{np.median(released) * 1e3:>12.2f}{ratios}", flush=True)
            for each in contenders:
                each.move_on()


if __name__ == "__main__":
    main()
