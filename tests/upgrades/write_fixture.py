"""Writes what every later release must open: python -m tests.upgrades.write_fixture

A release runs it to add the fixtures of its format version: a data folder, the keys of a Valkey and
a backup, each beside what a caller could read from it and its open ids. None is ever written twice.
"""

import json
import math
import tarfile
from contextlib import contextmanager
from dataclasses import asdict
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import grpc
import msgspec

from betabucket import Client, Prior
from betabucket.v1.backup_service_pb2 import BackupRequest
from betabucket.v1.backup_service_pb2_grpc import BackupServiceStub
from betabucket_server.journal.contract import FORMAT_VERSION
from betabucket_server.model.state import saving
from tests.servers import START, LocalServer
from tests.upgrades import traffic_1, traffic_2
from tests.upgrades.completeness import require_every_kind
from tests.upgrades.traffic_1 import ARMS, HALF, live_a_while
from tests.valkey_servers import ValkeyServer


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


@contextmanager
def _filled_server(store, fixture, version):
    """A server that has lived a while. What it should hold goes into `fixture`/expected.json."""
    with LocalServer(store) as server, Client(server.address, timeout=60) as client:
        server.restart(after=-2 * HALF)  # so as to end at the time at which a test begins

        def create(declared):
            return [client.create_bandit(name, ARMS, **more) for name, more in declared.items()]

        plain, newer = create(traffic_1.BANDITS), create(traffic_2.BANDITS) if version > 1 else []
        for bandit in plain:  # Their lists stay in version 1, as they do beside an older server.
            server.live(bandit.name).next_try_to_weigh = math.inf
        rounds = [traffic_2.play(server, newer, 0)]
        ids = [live_a_while(server, plain, 0)]
        rounds.append(traffic_2.play(server, newer, 1))
        for name in client.list_bandits():
            with patch.object(saving, "_PART_BYTES", 2**16):  # as if the estimator were large
                server.live(name).save_snapshot()
            # Forgetting a segment would otherwise bring another snapshot, and end the entries.
            server.live(name).save_snapshot = lambda: None
        ids.append(live_a_while(server, plain, 1))
        rounds.append(traffic_2.play(server, newer, 2))
        assert server.clock.time == START
        expected = {"bandits": {each.name: describe(each) for each in plain + newer}, "ids": ids}
        expected["version 2"] = {
            each.name: traffic_2.describe(each, [made[each.name] for made in rounds])
            for each in newer
        }
        (fixture / "expected.json").write_text(json.dumps(expected, indent=1))
        yield server


def back_up(address):
    with grpc.insecure_channel(address) as channel:
        return b"".join(reply.data for reply in BackupServiceStub(channel).Backup(BackupRequest()))


def write_folder(fixture, version=FORMAT_VERSION):
    with _filled_server(fixture / "data", fixture, version):
        pass
    require_every_kind(fixture / "data", version)


def write_backup(fixture, version=FORMAT_VERSION):
    with TemporaryDirectory() as store, _filled_server(store, fixture, version) as server:
        (fixture / "backup").write_bytes(back_up(server.address))


def write_valkey(fixture, version=FORMAT_VERSION):
    """Its keys are kept as the commands that make them: a dump file suits only some servers."""
    with TemporaryDirectory() as folder, ValkeyServer(Path(folder)) as valkey:
        with _filled_server(valkey.url, fixture, version):
            pass
        require_every_kind(valkey.url, version)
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
