"""Learn which mushrooms are poisonous in one pass, from all 22 of their features.

    python examples/mushroom.py mushroom.csv

The arms are the two classes, and the right one pays 1. The file is UCI Mushroom (Schlimmer, 1987;
CC BY 4.0), with a header. Every column but `class` is a feature: the bandit finds which matter.
"""

import argparse
import csv
from pathlib import Path

from betabucket import Client, Features
from betabucket_cli.serving.server_process import temporary_server

ROWS_BETWEEN_UPDATES = 20

Mushroom = dict[str, str]


def read_mushrooms(path: Path) -> list[Mushroom]:
    with path.open(newline="") as file:
        mushrooms = list(csv.DictReader(file))
    if not mushrooms or "class" not in mushrooms[0]:
        raise ValueError("the file has no column 'class' with rows under it")
    return mushrooms


def count_errors(client: Client, mushrooms: list[Mushroom]) -> int:
    """Each guess is made before the bandit is told whether it was right."""
    classes = sorted({mushroom["class"] for mushroom in mushrooms})
    features = [name for name in mushrooms[0] if name != "class"]
    bandit = client.create_bandit("mushroom", classes, Features(features))
    errors = 0
    for start in range(0, len(mushrooms), ROWS_BETWEEN_UPDATES):
        rows = mushrooms[start : start + ROWS_BETWEEN_UPDATES]
        guesses = bandit.select_batch({name: [row[name] for row in rows] for name in features})
        right = [arm == row["class"] for arm, row in zip(guesses.arms, rows, strict=True)]
        bandit.update_batch(guesses.ids, right)
        errors += right.count(False)
    return errors


def main() -> None:
    parser = argparse.ArgumentParser(description="Classify mushrooms with a bandit.")
    parser.add_argument("path", type=Path, help="a CSV of a class and features")
    try:
        mushrooms = read_mushrooms(parser.parse_args().path)
    except (OSError, ValueError) as error:
        parser.error(str(error))

    with temporary_server() as server, Client(server.address) as client:
        errors = count_errors(client, mushrooms)
    print(f"{errors:,} errors in {len(mushrooms):,} mushrooms")


if __name__ == "__main__":
    main()
