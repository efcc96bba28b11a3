"""Short ways to write to a journal and read it back."""

from pathlib import Path

from betabucket_server.journal.contract import StoreUnavailable
from tests.valkey_servers import wait_until


def once_available(call):
    """On a busy machine a replica may be too slow for one attempt. That one may still count."""
    return wait_until(lambda: [call()], tolerating=StoreUnavailable)[0]


def start_replicated(store, name="feed"):
    """As `start`, where there are replicas to wait for."""
    once_available(lambda: store.create(name, 0, {}))
    journal = store.open(name)
    return journal, journal.load().position


def start(store, name="feed", **parts):
    """Create a journal, and return it with its first position."""
    journal = store.create(name, 0, parts)
    return journal, journal.load().position


def write(journal, after, *payloads):
    """Append, and return the new end."""
    return journal.append(after, payloads)[-1].position


def payloads(entries):
    return [entry.payload for entry in entries]


def read_all(journal, after):
    entries = []
    while more := journal.read(after):
        entries += more
        after = more[-1].position
    return entries


def contents(store):
    """Return all that a restarted server would see: each journal's parts, and its entries."""
    found = {}
    for name in store.names():
        journal = store.open(name)
        position, parts = journal.load()
        found[name] = (parts, payloads(read_all(journal, position)))
    return found


def bytes_on_disk(folder):
    return b"".join(file.read_bytes() for file in folder.iterdir())


def everything_in(valkey):
    return {key: valkey.client.dump(key) for key in valkey.client.scan_iter()}


def documented(beginning):
    """Return the block of code in the page on Valkey that begins so."""
    blocks = (Path(__file__).parents[2] / "docs/valkey.md").read_text().split("```")[1::2]
    (block,) = [text for each in blocks if (text := each.partition("\n")[2]).startswith(beginning)]
    return block
