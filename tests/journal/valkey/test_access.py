"""Getting in to Valkey: URLs, passwords, TLS, and the settings that are checked at start."""

import traceback

import pytest

from betabucket_server.journal.contract import StoreError, StoreUnavailable
from betabucket_server.journal.valkey.node import Node, Refused
from betabucket_server.journal.valkey.url import ValkeyUrl
from tests.journal.journals import contents, documented, start, write
from tests.valkey_servers import HOST, SLOTS, ValkeyServer, cluster_command, wait_until

PASSWORD = "hunter2/@#?"
NO_CONFIG = {"rename_command": ("CONFIG", "")}


def refusal(opened, url):
    """Return all that a log would show of a refusal."""
    with pytest.raises(StoreError) as refused:
        opened(url)
    return "".join(traceback.format_exception(refused.value))


def test_a_url_gives_hosts_login_database_and_certificates():
    url = ValkeyUrl.parse("valkeys://app:hunter2%2F@one,[::1]:7000/3?ssl_ca_certs=/etc/ca.pem")
    assert url.addresses == [("one", 6379), ("::1", 7000)]
    assert (url.user, url.password, url.database) == ("app", "hunter2/", 3)
    assert (url.tls, url.tls_files) == (True, {"ssl_ca_certs": "/etc/ca.pem"})
    assert "hunter2" not in repr(url)


@pytest.mark.parametrize("rest", ["://:secret@host:1/2", "s://host", "+sentinel://host/main"])
def test_a_redis_url_means_the_same(rest):
    assert ValkeyUrl.parse(f"redis{rest}") == ValkeyUrl.parse(f"valkey{rest}")


def test_a_url_gives_the_sentinels_a_login_and_tls_of_their_own():
    options = "sentinel_user=watcher&sentinel_password=hunter3%2B&sentinel_tls=no"
    url = ValkeyUrl.parse(f"valkeys+sentinel://:hunter2@one,two:5000/main/3?{options}")
    assert (url.password, url.database, url.tls) == ("hunter2", 3, True)
    sentinel = url.sentinel
    assert (sentinel.addresses, sentinel.service) == ([("one", 26379), ("two", 5000)], "main")
    assert (sentinel.user, sentinel.password, sentinel.tls) == ("watcher", "hunter3+", False)
    assert "hunter" not in repr(url) + url.redact("hunter2 hunter3+")
    assert ValkeyUrl.parse("valkeys+sentinel://one/main").sentinel.tls


@pytest.mark.parametrize(
    "url",
    [
        "http://:hunter2@127.0.0.1",
        "valkey://:hunter2@",
        "valkey://app:hunter2",
        "valkey://hunter2@127.0.0.1",
        "valkey://:hunter2@127.0.0.1:99999",
        "valkey://:hunter2@127.0.0.1/first",
        "valkey://:hunter2@127.0.0.1?ssl_ca_certs=ca.pem",
        "valkeys://127.0.0.1?password=hunter2",
        "valkey://127.0.0.1?sentinel_password=hunter2",
        "valkey+sentinel://:hunter2@127.0.0.1",
        "valkey+sentinel://127.0.0.1/main?sentinel_tls=hunter2",
    ],
)
def test_a_malformed_url_is_refused_without_being_quoted(url):
    with pytest.raises(StoreError) as refused:
        ValkeyUrl.parse(url)
    assert "hunter2" not in str(refused.value)


def test_tls_and_a_password_let_us_in_and_nothing_less_does(opened, own_valkey):
    server = own_valkey(ValkeyServer, tls=True, password=PASSWORD)
    store = opened(server.url)
    write(*start(store), b"secret")
    assert contents(store) == {"feed": ({}, [b"secret"])}

    wrong_password = refusal(opened, server.url.replace("hunter2", "hunter3"))
    assert "invalid username-password" in wrong_password
    unknown_authority = refusal(opened, server.url.partition("?")[0])
    assert "certificate verify failed" in unknown_authority
    wrong_host = refusal(opened, server.url.replace("127.0.0.1", "localhost"))
    assert "mismatch" in wrong_host
    assert "hunter" not in wrong_password + unknown_authority + wrong_host


def test_a_password_that_the_server_quotes_back_is_hidden(opened, own_valkey):
    server = own_valkey(ValkeyServer, rename_command=("AUTH", ""))
    message = refusal(opened, server.url.replace("//", "//:hunter2@"))
    assert "unknown command" in message
    assert "hunter2" not in message


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({"appendonly": "no"}, "appendonly is no"),
        ({"appendfsync": "everysec"}, "appendfsync is everysec"),
        ({"no_appendfsync_on_rewrite": "yes"}, "no-appendfsync-on-rewrite is yes"),
        ({"maxmemory": "1gb", "maxmemory_policy": "allkeys-lru"}, "policy is allkeys-lru"),
        ({**NO_CONFIG, "appendonly": "no"}, "appendonly is no"),
        ({**NO_CONFIG, "maxmemory": "1gb", "maxmemory_policy": "allkeys-lru"}, "allkeys-lru"),
        ({"user": ("default", "on", "nopass", "~*", "&*", "+@all", "-config", "-info")}, "neither"),
    ],
)
def test_an_unsafe_valkey_is_refused_unless_accepted(opened, own_valkey, settings, reason):
    server = own_valkey(ValkeyServer, **settings)
    with pytest.raises(StoreError, match=f"{reason}.*--accept-unsafe-store"):
        opened(server.url)
    assert opened(server.url, accept_unsafe=True).names() == []


def test_a_valkey_that_blocks_config_is_used_with_a_warning(opened, own_valkey, caplog):
    store = opened(own_valkey(ValkeyServer, **NO_CONFIG).url)
    write(*start(store), b"entry")
    assert contents(store) == {"feed": ({}, [b"entry"])}
    assert "hides appendfsync; make sure that it is always" in caplog.text


@pytest.mark.parametrize("accepting", [{}, {"accept_unsafe": True, "accept_failover_loss": True}])
def test_a_replica_and_a_sentinel_are_refused_as_what_they_are(opened, own_valkey, accepting):
    replica = own_valkey(ValkeyServer, replicaof=(HOST, own_valkey(ValkeyServer).port))
    with pytest.raises(StoreError, match="is a read-only replica"):
        opened(replica.url, **accepting)
    with pytest.raises(StoreError, match=r"is a Sentinel.*valkey\+sentinel://"):
        opened(own_valkey(ValkeyServer, sentinel=True).url, **accepting)


def test_redis_before_7_is_refused(opened, valkey_url, monkeypatch):
    hello = b"server redis version 6.2.14 mode standalone role master".split()
    monkeypatch.setattr(Node, "call", lambda *_: hello)
    assert "runs Redis 6.2.14; betabucket needs Valkey, or Redis 7.0" in refusal(opened, valkey_url)

    def redis_6_0(node, *_):
        raise Refused(node.address, "wrong number of arguments for 'hello' command")

    monkeypatch.setattr(Node, "call", redis_6_0)
    assert "needs Valkey, or Redis 7.0" in refusal(opened, valkey_url)


def test_a_cluster_with_tls_must_announce_the_names_in_its_certificates(opened, own_valkey):
    settings = {"cluster_enabled": "yes", "cluster_announce_ip": HOST}
    node = own_valkey(ValkeyServer, tls=True, name="localhost", **settings)
    cluster_command(node, "ADDSLOTSRANGE", 0, SLOTS - 1)
    wait_until(lambda: b"cluster_state:ok" in cluster_command(node, "INFO"))
    url = node.url.replace(HOST, "localhost")
    assert f"certificate is not valid for '{HOST}'" in refusal(opened, url)
    for line in documented("cluster-announce-hostname").splitlines():
        node.client.config_set(*line.replace("node-1.valkey.internal", "localhost").split())
    store = opened(url)
    write(*start(store), b"entry")
    assert contents(store) == {"feed": ({}, [b"entry"])}


def test_evicting_only_keys_that_expire_is_safe(opened, own_valkey):
    server = own_valkey(ValkeyServer, maxmemory="1gb", maxmemory_policy="volatile-lru")
    assert opened(server.url).names() == []


def test_every_primary_of_a_cluster_is_checked(opened, valkey_cluster):
    first, _, last = valkey_cluster.servers
    last.client.config_set("appendfsync", "no")
    try:
        with pytest.raises(StoreError, match=f":{last.port} could lose"):
            opened(first.url)
    finally:
        last.client.config_set("appendfsync", "always")


@pytest.mark.parametrize("denied", ["-hset", "-publish", "resetchannels"])
def test_an_append_that_is_partly_forbidden_writes_nothing(opened, own_valkey, denied):
    server = own_valkey(ValkeyServer)
    journal, first = start(opened(server.url))
    server.client.execute_command("ACL", "SETUSER", "default", denied)
    with pytest.raises(StoreUnavailable, match="may not run"):
        journal.append(first, [b"one", b"two"])
    assert not server.client.exists("betabucket:{feed}:entries")


@pytest.mark.parametrize(
    "location", ["valkey:/:secret@127.0.0.1", ":secret@127.0.0.1", "127.0.0.1:6379", "valkey:6379"]
)
def test_a_mistyped_url_is_not_taken_for_a_folder(opened, location, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(StoreError, match="a URL of the form") as refusal:
        opened(location)
    assert "secret" not in str(refusal.value)
    assert list(tmp_path.iterdir()) == []
