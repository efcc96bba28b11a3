import csv

import pytest

from betabucket_server.model.buckets import Hashed, murmur


def test_the_hash_matches_the_published_vectors(public_data):
    with (public_data / "murmur3_x86_32.csv").open() as file:
        vectors = list(csv.DictReader(file))
    hashes = [murmur([bytes.fromhex(row["key_hex"])], int(row["seed"]), 1)[0] for row in vectors]
    assert hashes == [int(row["unsigned_value"]) for row in vectors]


@pytest.mark.parametrize(
    ("features", "joined"),
    [
        ({"b": "2", "a": "1"}, "1\x1f2"),
        ({"a": "", "b": "x"}, "\x1fx"),
        ({"a": "lower", "Z": "upper", "é": "accent"}, "upper\x1flower\x1faccent"),
    ],
)
def test_values_are_joined_in_the_code_point_order_of_their_names(features, joined):
    columns = {name: [value] for name, value in features.items() if value}
    bucket = Hashed.declare(list(features), 1000, seed=7).buckets(columns, 1)
    assert bucket == murmur([joined], 7, 1) % 1000
