"""`evaluate` beside the Open Bandit Pipeline, for agreement and speed, and its memory."""

import argparse
import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas

from benchmarks.evaluation_logs import simulated_log, write_csv, write_server_log
from betabucket_cli.evaluate import evaluate

_OWN_MODEL = {"predicted": "predicted", "policy_predicted": "policy_predicted"}


def _predicted_from_other_rows(log: pandas.DataFrame, chances: np.ndarray) -> np.ndarray:
    """The built-in model, written again from its description, as an input for obp."""
    weight = chances[np.arange(len(log)), log["arm"]] / log["probability"]
    earned, prior = weight * log["reward"], 20 * (weight**2).sum() / weight.sum()
    others_earned = earned.groupby(log["context"]).transform("sum") - earned
    others_weight = weight.groupby(log["context"]).transform("sum") - weight
    predicted = (others_earned + prior * earned.sum() / weight.sum()) / (others_weight + prior)
    return np.repeat(predicted.to_numpy()[:, None], chances.shape[1], axis=1)


def _compare(
    python: str,
    log: pandas.DataFrame,
    policy: str,
    chances: np.ndarray,
    model: np.ndarray | None = None,
) -> str:
    """`chances` and `model` are by row and arm."""
    predicted = _predicted_from_other_rows(log, chances) if model is None else model
    with TemporaryDirectory() as folder:
        np.savez(
            inputs := Path(folder, "inputs.npz"),
            reward=log["reward"],
            action=log["arm"],
            pscore=log["probability"],
            action_dist=chances[:, :, None],
            estimated_rewards_by_reg_model=predicted[:, :, None],
        )
        script = Path(__file__).with_name("evaluation_by_obp.py")
        theirs = json.loads(subprocess.check_output([python, "-I", script, inputs]))
    wall, processor = time.perf_counter(), time.process_time()
    ours = evaluate(log, policy, **({"context": "context"} if model is None else _OWN_MODEL))
    seconds, cpu_seconds = time.perf_counter() - wall, time.process_time() - processor
    gap = max(abs(found.estimate - theirs[name]) for name, found in ours.estimators.items())
    return (
        f"largest difference {gap:.1e}; {seconds:.2f} s against {theirs['seconds']:.2f} s; "
        f"CPU {cpu_seconds:.2f} s against {theirs['cpu_seconds']:.2f} s\n"
        f"    obp: {', '.join(f'{name} {theirs[name]:.12f}' for name in ours.estimators)}"
    )


def _against_obp(python: str, rows: int, open_bandit: Path | None) -> Iterator[str]:
    if open_bandit:
        names = {"item_id": "arm", "click": "reward", "propensity_score": "probability"}
        log = pandas.read_csv(open_bandit).rename(columns=names | {"user_feature_0": "context"})
        arms = log["arm"].max() + 1
        for policy, chances in [("uniform", np.full(arms, 1 / arms)), ("arm:0", np.eye(arms)[0])]:
            by_row = np.tile(chances, (len(log), 1))
            yield f"{open_bandit.name}, {policy}: {_compare(python, log, policy, by_row)}"
    for size in (5000, rows):
        columns, tables = simulated_log(size)
        log, (policy, model) = pandas.DataFrame(columns), tables.values()
        for name, given in [("built-in", None), ("given", model[log["context"]])]:
            figures = _compare(python, log, "chance:chance", policy[log["context"]], given)
            yield f"{size:,} simulated rows, {name} model: {figures}"


def _memory(rows: int) -> Iterator[str]:
    """Another process writes the log, since a child's peak starts at its parent's size."""
    for name, file, write in [
        ("a server's log", "log", write_server_log),
        ("a CSV file", "log.csv", write_csv),
    ]:
        with TemporaryDirectory() as folder:
            with ProcessPoolExecutor(1, get_context("spawn")) as writer:
                writer.submit(write, path := Path(folder, file), rows).result()
            command = [sys.executable, "-m", "betabucket_cli", "evaluate", path, "--policy=arm:3"]
            _, status, used = os.wait4(subprocess.Popen(command).pid, 0)
            assert status == 0
            cpu_seconds = used.ru_utime + used.ru_stime
            yield f"{rows:,} rows, {name}: {used.ru_maxrss / 1024:.0f} MB, CPU {cpu_seconds:.0f} s"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--obp", metavar="PYTHON", help="a Python that has obp")
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--open-bandit", type=Path, help="a CSV of the Open Bandit Dataset")
    parser.add_argument("--memory", type=int, metavar="ROWS", help="measure the peak on so many")
    given = parser.parse_args()
    # Memory comes first, while this process is still small.
    for line in _memory(given.memory) if given.memory else ():
        print(line, flush=True)
    for line in _against_obp(given.obp, given.rows, given.open_bandit) if given.obp else ():
        print(line, flush=True)


if __name__ == "__main__":
    main()
