"""Damage to stored bytes. Each bandit must come back exactly as it was, or be refused."""

import logging
import random
import shutil
from collections import Counter
from contextlib import closing, contextmanager

from betabucket_server.journal.contract import StoreError
from betabucket_server.journal.stores import open_store
from betabucket_server.model.format import codec
from betabucket_server.service.registry import Registry
from tests.faults.odd_requests import mutated
from tests.faults.processes import Victim
from tests.faults.workload import BANDITS, Workload
from tests.valkey_servers import ValkeyServer


def fuzz_folder(folder, seed, rounds):
    rng, original, copy = random.Random(seed), folder / "original", folder / "copy"
    _fill(original, seed)
    files = {file.name: file.read_bytes() for file in original.iterdir() if file.stat().st_size}
    sound, outcomes = _states(shutil.copytree(original, copy)), Counter()
    for _ in range(rounds):
        shutil.rmtree(copy)
        shutil.copytree(original, copy)
        name = rng.choices(list(files), [10 if "db" in each else 1 for each in files])[0]
        (copy / name).write_bytes(_damaged(files[name], rng))
        outcomes[_judge(copy, sound)] += 1
    return _figures(outcomes)


def fuzz_valkey(folder, seed, rounds):
    rng, outcomes = random.Random(seed), Counter()
    with ValkeyServer(folder) as valkey:
        _fill(valkey.url, seed)
        sound, client = _states(valkey.url), valkey.client
        dumps = {key: client.dump(key) for key in sorted(client.keys())}
        for _ in range(rounds):
            key = rng.choice(list(dumps))
            (_damage_stream if key.endswith(b"entries") else _damage_hash)(client, key, rng)
            outcomes[_judge(valkey.url, sound)] += 1
            client.restore(key, 0, dumps[key], replace=True)
    return _figures(outcomes)


def _fill(store, seed):
    """Leave snapshots, and entries after them, as a kill does."""
    for eager in (True, False):
        with Victim(store, eager) as server, Workload([server.address], seed) as workload:
            workload.wait_for_progress(30)


def _damaged(data, rng):
    # Most of a database is zeros that nothing reads.
    at = next(at for at in iter(lambda: rng.randrange(len(data)), None) if data[at])
    if rng.random() < 0.1:
        return data[:at]
    noise = bytes([data[at] ^ rng.randrange(1, 256)]) + rng.randbytes(rng.choice([0, 0, 0, 64]))
    return data[:at] + noise + data[at + len(noise) :]


def _damage_hash(client, key, rng):
    field, value = rng.choice(sorted(client.hgetall(key).items()))
    if rng.random() < 0.2:
        client.hdel(key, field)
    elif value.isdigit() and rng.random() < 0.5:
        client.hset(key, field, max(int(value) + rng.choice([-5, -1, 1]), 0))
    else:
        client.hset(key, field, mutated(value, rng))


def _damage_stream(client, key, rng):
    entries = client.xrange(key)
    entry_id, fields = rng.choice(entries)
    if rng.random() < 0.3:
        client.xdel(key, entry_id)
        return
    field = rng.choice(sorted(fields))
    fields[field] = mutated(fields[field], rng)
    rebuilding = client.pipeline().delete(key)
    for entry_id, fields in entries:
        rebuilding.xadd(key, fields, entry_id)
    rebuilding.execute()


def _states(location):
    """Return the state of each bandit that is not refused."""
    states = {}
    with _refusal_allowed(), closing(open_store(str(location))) as store:
        registry = Registry(store)
        registry.load_all()
        for name in BANDITS:
            with _refusal_allowed():
                states[name] = codec.encode(registry.get(name).copy_state(), 1)
    return states


@contextmanager
def _refusal_allowed():
    logging.disable(logging.ERROR)
    try:
        yield
    except StoreError:
        pass
    finally:
        logging.disable(logging.NOTSET)


def _judge(location, sound):
    assert sound.keys() == BANDITS.keys()
    states = _states(location)
    assert all(state == sound[name] for name, state in states.items()), "a wrong state was loaded"
    if len(states) == len(sound):
        return "unharmed"
    return "one bandit refused" if states else "start refused"


def _figures(outcomes):
    assert outcomes["unharmed"] < outcomes.total(), "the damage never mattered"
    return {"damaged stores": outcomes.total()} | dict(outcomes.most_common())
