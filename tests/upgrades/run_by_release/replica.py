"""Serves a Valkey until standard input ends, and answers each `COMMAND BANDIT` line on it."""

import sys
import time

from betabucket_server.journal.stores import open_store
from betabucket_server.rpc.server import Server


def cut_off(store):
    """Hear of no more changes and never subscribe again, while still serving from memory."""

    def hear_nothing(timeout):
        time.sleep(timeout)
        return set()

    store.changes = hear_nothing
    store._watcher.close()


def main(url, listen):
    store = open_store(url)
    with Server(store, listen) as server:
        held = {}  # as a call that is under way holds its bandit
        commands = {
            "hold": lambda name: held.update({name: server.registry.get(name)}),
            "save": lambda name: held[name].save_snapshot(),
            "read": lambda name: held[name].catch_up(),
            "load": lambda name: held[name]._journal.load(),
            "append": lambda name: held[name]._journal.append(held[name]._position, [b"late"]),
            "open": store.open,
            "cut-off": lambda: cut_off(store),
        }
        print(server.address, flush=True)
        for command, *arguments in map(str.split, sys.stdin):
            try:
                commands[command](*arguments)
                print("ok", flush=True)
            except Exception as error:
                print(type(error).__name__, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
