"""Decision ids that no server gave, in every form that an id has."""

import random
import string

import pytest

from betabucket import Client, Features, InvalidRequestError, UpdateStatus
from tests.faults.odd_requests import mutated
from tests.faults.processes import Victim
from tests.faults.workload import ARMS, PATIENCE, cells

ALPHABET = string.ascii_letters + string.digits + "-_+/= \0é"
BUCKETS = {"plain": {}, "featured": {"buckets": Features(["f"], numbers=["n"])}}
BATCH = 2500


def fuzz_ids(folder, seed, forgeries):
    rng = random.Random(seed)
    with Victim(folder) as server, Client(server.address, timeout=PATIENCE) as client:
        sent = sum(_forge(client, name, rng, forgeries / len(BUCKETS)) for name in BUCKETS)
    return {"forged ids": sent}


def _forge(client, name, rng, forgeries):
    foreign = _ids_of(client.create_bandit(name, ARMS, **BUCKETS[name]))
    client.delete_bandit(name)
    foreign += _ids_of(client.create_bandit(f"other-{name}", ARMS, **BUCKETS[name]))
    bandit = client.create_bandit(name, ARMS, **BUCKETS[name])
    real = _ids_of(bandit)

    def forged():
        id, other = rng.choice(real), rng.choice(real)
        at = rng.randrange(len(id))
        return rng.choice(
            [
                id[:at] + rng.choice(ALPHABET) + id[at + 1 :],
                id[:at] + other[at:],
                id.swapcase(),
                mutated(id.encode(), rng).decode("latin-1"),
                "".join(rng.choices(ALPHABET[:64], k=len(id))),
                rng.choice(foreign),
            ]
        )

    issued, sent = set(real), 0
    while sent < forgeries:
        ids = [id for id in (forged() for _ in range(BATCH)) if id and id not in issued]
        unknown = {UpdateStatus.UNKNOWN: len(ids)}
        assert bandit.update_batch(ids, 1, values=5).counts == unknown
        assert bandit.retract(ids).counts == unknown
        for id in ids[:5]:
            with pytest.raises(InvalidRequestError, match="is not an id of"):
                bandit.explain(id)
        sent += len(ids)
    assert not any(trials for trials, _ in cells(bandit).values())
    assert bandit.update_batch(real, 1).counts == {UpdateStatus.APPLIED: len(real)}
    return sent


def _ids_of(bandit):
    """Of selects, assignments and the places of lists."""
    names = ["x", "y"] * 100
    contexts = names if bandit.name.endswith("plain") else {"f": names, "n": list(range(200))}
    ids = [*bandit.select_batch(contexts).ids, *bandit.assign_batch(contexts, ARMS * 40).ids]
    return ids + [id for page in bandit.select_top_batch(contexts, 3) for id in page.ids]
