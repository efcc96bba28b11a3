"""Learn which mushrooms are poisonous in one pass, from two hashed features.

    python examples/mushroom.py mushroom.csv

The arms are the two classes, and the right one pays 1. The file is UCI Mushroom (Schlimmer, 1987;
CC BY 4.0), with a header that names `class`, `odor` and `spore_print_color`.
"""

import argparse
import csv
from pathlib import Path

from betabucket import Client, Hashed
from betabucket_cli.serving.server_process import temporary_server

FEATURES = ["odor", "spore_print_color"]
ROWS_BETWEEN_UPDATES = 20

Mushroom = dict[str, str]


def read_mushrooms(path: Path) -> list[Mushroom]:
    with path.open(newline="") as file:
        return [{key: row[key] for key in ["class", *FEATURES]} for row in csv.DictReader(file)]


def count_errors(client: Client, mushrooms: list[Mushroom]) -> int:
    """Each guess is made before the bandit is told whether it was right."""
    classes = sorted({mushroom["class"] for mushroom in mushrooms})
    # Only buckets that are used cost memory, so there can be enough to make a collision unlikely.
    bandit = client.create_bandit("mushroom", classes, Hashed(FEATURES, count=1_000_000))
    errors = 0
    for start in range(0, len(mushrooms), ROWS_BETWEEN_UPDATES):
        rows = mushrooms[start : start + ROWS_BETWEEN_UPDATES]
        guesses = bandit.select_batch({name: [row[name] for row in rows] for name in FEATURES})
        right = [arm == row["class"] for arm, row in zip(guesses.arms, rows, strict=True)]
        bandit.update_batch(guesses.ids, right)
        errors += right.count(False)
    return errors


def main() -> None:
    parser = argparse.ArgumentParser(description="Classify mushrooms with a hashed bandit.")
    parser.add_argument("path", type=Path, help=f"a CSV of class, {', '.join(FEATURES)}")
    try:
        mushrooms = read_mushrooms(parser.parse_args().path)
    except KeyError as column:
        parser.error(f"the file has no column {column}")
    except (OSError, ValueError) as error:
        parser.error(str(error))

    with temporary_server() as server, Client(server.address) as client:
        errors = count_errors(client, mushrooms)
    print(f"{errors:,} errors in {len(mushrooms):,} mushrooms")


if __name__ == "__main__":
    main()
