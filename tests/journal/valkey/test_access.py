"""Getting in to Valkey: URLs, passwords, TLS, and the settings that are checked at start."""

import traceback

import pytest

from betabucket_server.journal.contract import StoreError, StoreUnavailable
from betabucket_server.journal.valkey.url import ValkeyUrl
from tests.journal.journals import contents, start, write
from tests.valkey_servers import ValkeyServer

PASSWORD = "hunter2/@#?"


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
        ({"rename_command": ("CONFIG", "")}, "will not answer CONFIG GET"),
    ],
)
def test_an_unsafe_valkey_is_refused_unless_accepted(opened, own_valkey, settings, reason):
    server = own_valkey(ValkeyServer, **settings)
    with pytest.raises(StoreError, match=f"{reason}.*--accept-unsafe-store"):
        opened(server.url)
    assert opened(server.url, accept_unsafe=True).names() == []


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
