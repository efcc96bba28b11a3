"""Writes what every later release must open: python -m tests.upgrades.write_fixture

A release runs it to add the fixtures of its format version: a data folder, the keys of a Valkey and
a backup, each beside what a caller could read from it and its open ids. None is ever written twice.
"""

import json
import math
import re
import tarfile
from contextlib import closing, contextmanager
from dataclasses import asdict
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import get_args

import grpc
import msgspec

from betabucket import Client, Features, Hashed, Prior, Segments
from betabucket.v1 import bandit_service_pb2 as api
from betabucket.v1.backup_service_pb2 import BackupRequest
from betabucket.v1.backup_service_pb2_grpc import BackupServiceStub
from betabucket.v1.bandit_service_pb2_grpc import BanditServiceStub
from betabucket_server.journal.contract import FORMAT_VERSION
from betabucket_server.journal.stores import open_store
from betabucket_server.model.format import codec, events
from tests.servers import START, LocalServer
from tests.valkey_servers import ValkeyServer, wait_until

ARMS = ["a", "b", "c"]
WINDOW = 600
HALF = 2000  # seconds that the snapshot covers, and that the entries after it do
PARTS = {"core", "arms", "segments", "cells", "history", "ledger"}
PARTS |= {"receipts", "withdrawals", "keys", "window", "contexts", "pooled"}
BANDITS = {
    "open": {"half_life": 86_400, "forget_after": 10 * 86_400},
    "windowed": {"buckets": Segments(["x", "y"], other="rest"), "attribution_window": WINDOW},
    "hashed": {"buckets": Hashed(["f"], 8, seed=3), "exploration_ratio": 0.5},
    "pool": {"prior": Prior.learned(), "graduate_after": 12, "max_arm_share": 0.5},
}
# What only version 2 has.
FEATURED = {"featured": {"buckets": Features(["f"], numbers=["n"]), "attribution_window": WINDOW}}
SHOP = {"goal": "value", "sticky_for": 10 * HALF, "attribution_window": WINDOW}
NEWER_PARTS = {"features", "waiting", "values", "units", "discounts", "armdiscounts", "positions"}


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
    return {"f": names} if bandit.name in ("hashed", "featured") else names


def _live_a_while(server, bandits, half):
    """Use every kind of event. Returns the ids that stay open, by the reward that each has."""
    for bandit in bandits:
        added = [f"{name} {half}" for name in ("new", "paused", "retired", "forgotten")]
        if bandit.name in FEATURED:
            bandit.add_arms(added, features=[{"topic": name} for name in added])
            bandit.configure(buckets=Features(["f", f"g{half}"], numbers=["n"]))
            bandit.record([{"f": f"common {half}", "n": 1.5}] * 100, ["a"] * 100, 1, 0)
        else:
            bandit.add_arms(added, prior=Prior(2, 3))
        if bandit.name == "hashed":
            bandit.record([{"f": f"common {half}"}], ["a"], 100, 0)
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


def _use_version_2(shop, half):
    """Use the kinds of event that version 1 lacks."""
    page = shop.select_top("x", 2)
    shop.update(page.ids[0], 1, value=20)
    shop.retract([shop.select("x", unit=f"unit {half}").id])
    shop.select("x", unit="regular")
    with shop.prefetched(max_age=60) as stock:
        wait_until(lambda: stock.select("x") and stock.held)
        stock.select("x")
    for undo in (False, True):
        shop.record(["x"], ["a"], 10, 2, key="undone", keep_key=True, undo=undo)
    shop.add_arms(["misspelt"])
    shop.rename_arm("misspelt", f"renamed {half}")
    shop.reset_arms([f"renamed {half}"])
    shop.retire_arms(["b"])
    shop.reopen_arms(["b"])


@contextmanager
def _filled_server(store, fixture, version):
    """A server that has lived a while. What it should hold goes into `fixture`/expected.json."""
    with LocalServer(store) as server, Client(server.address, timeout=60) as client:
        server.restart(after=-2 * HALF)  # so as to end at the time at which a test begins
        declared = BANDITS | (FEATURED if version > 1 else {})
        bandits = [client.create_bandit(name, ARMS, **more) for name, more in declared.items()]
        shops = []
        if version > 1:
            shops.append(client.create_bandit("shop", ARMS, position_weights=[1, 0.5], **SHOP))
            _use_version_2(shops[0], 0)
        else:
            for name in declared:  # Lists stay in version 1, as they do beside an older server.
                server.live(name).next_try_to_weigh = math.inf
        ids = [_live_a_while(server, bandits, 0)]
        for name in client.list_bandits():
            server.live(name).save_snapshot()
            # Forgetting a segment would otherwise bring another snapshot, and end the entries.
            server.live(name).save_snapshot = lambda: None
        ids.append(_live_a_while(server, bandits, 1))
        for shop in shops:
            _use_version_2(shop, 1)
        bandits += shops
        assert server.clock.time == START
        expected = {"bandits": {each.name: describe(each) for each in bandits}, "ids": ids}
        (fixture / "expected.json").write_text(json.dumps(expected, indent=1))
        yield server


def _require_every_kind(location, version):
    kinds, parts = set(), set()
    with closing(open_store(str(location))) as store:
        for journal in map(store.open, store.names()):
            position, stored = journal.load()
            parts |= {re.match("[a-z]+", name)[0] for name in stored}
            kinds |= {type(codec.decode_event(each.payload)) for each in journal.read(position)}
    all_kinds = {kind for kind in get_args(events.Event) if kind.since <= version}
    all_parts = PARTS | NEWER_PARTS if version > 1 else PARTS
    assert kinds == all_kinds, kinds ^ all_kinds
    assert parts == all_parts, parts ^ all_parts


def back_up(address):
    with grpc.insecure_channel(address) as channel:
        return b"".join(reply.data for reply in BackupServiceStub(channel).Backup(BackupRequest()))


def write_folder(fixture, version=FORMAT_VERSION):
    with _filled_server(fixture / "data", fixture, version):
        pass
    _require_every_kind(fixture / "data", version)


def write_backup(fixture, version=FORMAT_VERSION):
    with TemporaryDirectory() as store, _filled_server(store, fixture, version) as server:
        (fixture / "backup").write_bytes(back_up(server.address))


def write_valkey(fixture, version=FORMAT_VERSION):
    """Its keys are kept as the commands that make them: a dump file suits only some servers."""
    with TemporaryDirectory() as folder, ValkeyServer(Path(folder)) as valkey:
        with _filled_server(valkey.url, fixture, version):
            pass
        _require_every_kind(valkey.url, version)
        keys = sorted(valkey.client.scan_iter())
        commands = [command for key in keys for command in _commands_for(valkey.client, key)]
    (fixture / "commands.msgpack").write_bytes(msgspec.msgpack.encode(commands))


def _commands_for(client, key):
    if client.type(key) == b"hash":
        return [["HSET", key, *item] for item in client.hgetall(key).items()]
    return [["XADD", key, entry, *chain(*fields.items())] for entry, fields in client.xrange(key)]


WRITERS = {"folder": write_folder, "valkey": write_valkey, "backup": write_backup}


def archive_of(version, kind):
    suffix = "" if kind == "folder" else f"-{kind}"
    return Path(__file__).with_name(f"version-{version}{suffix}.tar.xz")


def pack(fixture, archive):
    with tarfile.open(archive, "x:xz") as tar:
        for path in sorted(fixture.iterdir()):
            tar.add(path, path.name, filter=_without_owner)


def _without_owner(member):
    return member.replace(uid=0, gid=0, uname="", gname="", deep=False)


def main():
    for kind, write in WRITERS.items():
        archive = archive_of(FORMAT_VERSION, kind)
        if archive.exists():
            print(f"kept {archive}")
            continue
        with TemporaryDirectory() as fixture:
            write(Path(fixture))
            pack(Path(fixture), archive)
        print(f"wrote {archive}")


if __name__ == "__main__":
    main()
