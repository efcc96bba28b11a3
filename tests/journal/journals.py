"""Short ways to write to a journal and read it back."""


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
