"""The users that the docs give are allowed all that we do."""

from betabucket_server.journal.manifest import STEP_ITEMS
from betabucket_server.journal.valkey.store import ValkeyStore
from tests.journal.journals import documented, once_available, start_replicated, write
from tests.valkey_groups import SentinelGroup
from tests.valkey_servers import ValkeyCluster


def add_user(servers, name):
    rules = documented(f"ACL SETUSER {name} ").replace(">PASSWORD", ">secret").split()
    for server in servers:
        server.client.execute_command(*rules)


def use_everything(opened, url):
    url = url.replace("//", "//betabucket:secret@")
    store = opened(url, ValkeyStore, slack=0, survey_interval=0)
    journal, first = start_replicated(store)
    journal.require_version(2)
    entries = once_available(lambda: journal.append(first, [b"entry"] * (STEP_ITEMS + 20)))
    for entry in (entries[5], entries[-1]):  # A long stream is trimmed, and a short one rebuilt.
        assert journal.save(entry.position, {"state": b"saved"}, since=0)
    end = once_available(lambda: write(journal, entries[-1].position, b"more"))
    once_available(lambda: journal.confirm(end))
    assert journal.load().parts == {"state": b"saved"}
    assert store.changes(0) == {"feed"}
    journal.hold()
    once_available(lambda: store.replace("feed", 0, {"state": b"restored"}))
    once_available(lambda: store.delete("feed"))
    assert store.names() == []


def denials(servers):
    return [entry["object"] for server in servers for entry in server.client.acl_log()]


def test_under_sentinels(opened, own_valkey):
    group = own_valkey(SentinelGroup)
    add_user(group.servers, "betabucket")
    add_user([group.sentinel], "betabucket-sentinel")
    login = "sentinel_user=betabucket-sentinel&sentinel_password=secret"
    use_everything(opened, f"{group.url.partition('?')[0]}/2?{login}")
    assert denials([*group.servers, group.sentinel]) == []


def test_on_a_cluster(opened, own_valkey):
    cluster = own_valkey(ValkeyCluster, node_timeout_ms=15_000)
    add_user(cluster.servers, "betabucket")
    use_everything(opened, cluster.url)
    assert denials(cluster.servers) == []
