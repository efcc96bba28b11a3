"""Endless turnover of arms and users, with a short horizon: memory and disk must level off."""

import random
import time
from collections import deque
from contextlib import suppress
from itertools import count

from betabucket import Client
from tests.faults.processes import Victim
from tests.faults.workload import PATIENCE

ROUNDS_A_SECOND = 50
ROWS = 100
POOL = 50
PERIODS = 10
# The last three periods may pass the three before them by this share, and this many megabytes.
GROWTH, SLACK = 0.02, 1.0


def soak(folder, seed, seconds):
    """A short soak shrinks the horizon with it, and takes snapshots sooner."""
    rng, horizon = random.Random(seed), max(seconds / 60, 0.5)
    full = seconds >= 300
    with (
        Victim(folder, eager=not full) as server,
        Client(server.address, timeout=PATIENCE) as client,
    ):
        settings = {"update_horizon": horizon, "forget_after": horizon, "max_arm_age": horizon}
        bandits = [
            client.create_bandit("plain", half_life=horizon, **settings),
            client.create_bandit("windowed", attribution_window=1, **settings),
        ]
        traffic = _traffic(bandits, rng, round(POOL / horizon / ROUNDS_A_SECOND * 2) or 1)
        memory, disk, rounds, started = [], [], 0, time.monotonic()
        for period in range(1, PERIODS + 1):
            samples = []
            # On a busy machine it takes longer: less traffic would not fill the journal twice over.
            until = seconds * period / PERIODS
            due = until * ROUNDS_A_SECOND if full else rounds + 1
            while rounds < due or time.monotonic() < started + until:
                arms, rounds = next(traffic), rounds + 1
                samples.append((server.resident_bytes(), _disk_bytes(folder)))
                time.sleep(max(started + rounds / ROUNDS_A_SECOND - time.monotonic(), 0))
            memory.append(round(max(each[0] for each in samples) / 1e6, 1))
            disk.append(round(max(each[1] for each in samples) / 1e6, 1))

        figures = {
            "seconds": round(time.monotonic() - started),
            "decisions": rounds * ROWS,
            "snapshots": server.snapshots,
            "arms added": arms,
            "arms held at the end": sum(len(each.arms()) for each in bandits),
            "cells held at the end": sum(len(each.posteriors()) for each in bandits),
            "peak memory by tenth, MB": memory,
            "peak disk by tenth, MB": disk,
        }
    assert figures["arms held at the end"] < arms, figures
    # Receipts are kept for 75 seconds whatever the horizon, so a short soak is still filling.
    slack = SLACK if full else 15 * SLACK
    for peaks in (memory, disk):
        assert max(peaks[-3:]) <= max(peaks[-6:-3]) * (1 + GROWTH) + slack, figures
    return figures


def _traffic(bandits, rng, new_arms):
    """Do one round at each step, and yield how many arms have been added."""
    names, waiting = count(1), deque()
    for number in count():
        bandit = bandits[number % 2]
        added = [next(names) for _ in range(new_arms)]
        bandit.add_arms([f"item {each}" for each in added])
        users = [f"user {5 * number + rng.randrange(500)}" for _ in range(ROWS)]
        batch = bandit.select_batch(users)
        waiting.append((bandit, batch.ids))
        if len(waiting) > 10:
            earlier, ids = waiting.popleft()
            earlier.update_batch(ids, rng.choices([0, 0.5, 1], [18, 1, 1], k=ROWS))
        if number % 100 == 0 and batch.arms[0]:
            bandit.record(users[:1], batch.arms[:1], 10, 1)
        yield added[-1]


def _disk_bytes(folder):
    total = 0
    for file in folder.iterdir():
        with suppress(FileNotFoundError):
            total += file.stat().st_size
    return total
