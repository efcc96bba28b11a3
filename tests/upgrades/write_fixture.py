"""Writes the data folder that every later version must open: python -m tests.upgrades.write_fixture

It is named for the format's version. Once that version is released, never write it again.
"""

import json
import re
import tarfile
from contextlib import closing
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import get_args

import grpc

from betabucket import Client, Hashed, Prior, Segments
from betabucket.v1 import bandit_service_pb2 as api
from betabucket.v1.bandit_service_pb2_grpc import BanditServiceStub
from betabucket_server.journal.contract import FORMAT_VERSION
from betabucket_server.journal.stores import open_store
from betabucket_server.model.format import codec, events
from tests.servers import START, LocalServer

ARMS = ["a", "b", "c"]
WINDOW = 600
HALF = 2000  # seconds that the snapshot covers, and that the entries after it do
PARTS = {"core", "arms", "segments", "cells", "history", "ledger"}
PARTS |= {"receipts", "withdrawals", "keys", "window"}
BANDITS = {
    "open": {"half_life": 86_400, "forget_after": 10 * 86_400},
    "windowed": {"buckets": Segments(["x", "y"], other="rest"), "attribution_window": WINDOW},
    "hashed": {"buckets": Hashed(["f"], 8, seed=3), "exploration_ratio": 0.5},
    "pool": {"prior": Prior.learned(), "graduate_after": 12, "max_arm_share": 0.5},
}


def describe(bandit):
    """All that a caller can read, as JSON would return it."""
    info, cells = bandit.info(), [cell._asdict() for cell in bandit.posteriors()]
    arms = [asdict(arm) for arm in bandit.arms()]
    if info.prior == Prior.learned():  # It is fitted afresh, perhaps better.
        for row in cells + arms:
            del row["alpha"], row["beta"]
    described = {
        "info": asdict(info),
        "arms": {arm["name"]: arm for arm in arms},
        "cells": {f"{cell['bucket']} {cell['arm']}": cell for cell in cells},
    }
    return json.loads(json.dumps(described))


def _contexts(bandit, count):
    names = [["x", "y", "naïve"][row % 3] for row in range(count)]
    return {"f": names} if bandit.name == "hashed" else names


def _live_a_while(server, bandits, half):
    """Use every kind of event. Returns the ids that stay open, by the reward that each has."""
    for bandit in bandits:
        added = [f"{name} {half}" for name in ("new", "paused", "retired", "forgotten")]
        bandit.add_arms(added, prior=Prior(2, 3))
        bandit.update_batch(bandit.select_batch(_contexts(bandit, 12)).ids, [0, 0.25, 1] * 4)
        bandit.record(_contexts(bandit, 3), ARMS, 10, 2, key=f"recent {half}")
        bandit.record(_contexts(bandit, 3), ARMS, 10, 2, key=f"kept {half}", keep_key=True)
        bandit.pause_arms([added[1]])
        bandit.retire_arms([added[2]])
        bandit.forget_arms([added[3]])
        bandit.configure(max_explored=2 + half)
    bandits[0].update(bandits[0].select("leaver").id, 1)
    bandits[0].forget_segments(["leaver"])
    server.advance(HALF)

    ids = {}
    for bandit in bandits:
        made = bandit.select_batch(_contexts(bandit, 6)).ids
        bandit.update_batch(made[2:], [0.5, 0.5, 1, 1])
        ids[bandit.name] = {"unreported": made[:2], "half": made[2:4], "full": made[4:]}
    bandits[1].select_top("x", 2)
    with grpc.insecure_channel(server.address) as channel:
        stub = BanditServiceStub(channel)
        stub.Select(api.SelectRequest(bandit="windowed", segment="x", request_id=f"sent {half}"))
        withdrawals = [{"request_id": f"{kind} {half}"} for kind in ("sent", "never sent")]
        stub.Withdraw(api.WithdrawRequest(bandit="windowed", withdrawals=withdrawals))
    return ids


def _write(folder):
    with LocalServer(folder) as server, Client(server.address, timeout=60) as client:
        server.restart(after=-2 * HALF)  # so as to end at the time at which a test begins
        bandits = [client.create_bandit(name, ARMS, **more) for name, more in BANDITS.items()]
        ids = [_live_a_while(server, bandits, 0)]
        for name in BANDITS:
            server.live(name).save_snapshot()
            # Forgetting a segment would otherwise bring another snapshot, and end the entries.
            server.live(name).save_snapshot = lambda: None
        ids.append(_live_a_while(server, bandits, 1))
        assert server.clock.time == START
        return {"bandits": {each.name: describe(each) for each in bandits}, "ids": ids}


def _require_every_kind(folder):
    kinds, parts = set(), set()
    with closing(open_store(str(folder))) as store:
        for journal in map(store.open, store.names()):
            position, stored = journal.load()
            parts |= {re.match("[a-z]+", name)[0] for name in stored}
            kinds |= {type(codec.decode_event(each.payload)) for each in journal.read(position)}
    assert kinds == set(get_args(events.Event)), kinds ^ set(get_args(events.Event))
    assert parts == PARTS, parts ^ PARTS


def _without_owner(member):
    return member.replace(uid=0, gid=0, uname="", gname="", deep=False)


def main():
    archive = Path(__file__).with_name(f"version-{FORMAT_VERSION}.tar.xz")
    with TemporaryDirectory() as scratch:
        folder, expected = Path(scratch, "data"), Path(scratch, "expected.json")
        expected.write_text(json.dumps(_write(folder), indent=1))
        _require_every_kind(folder)
        with tarfile.open(archive, "w:xz") as tar:
            for path in (folder, expected):
                tar.add(path, path.name, filter=_without_owner)
    print(f"wrote {archive}")


if __name__ == "__main__":
    main()
