"""Reads a Valkey URL. No message here quotes it, since any part of a wrong one may be a secret."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple, Self
from urllib.parse import parse_qsl, unquote

from betabucket_server.journal.contract import StoreError

_FORM = (
    "valkey[s]://[[USER]:PASSWORD@]HOST[:PORT][,HOST[:PORT]...][/DATABASE][?OPTIONS], or the same "
    "with valkey[s]+sentinel:// and /NAME_OF_THE_PRIMARY after the hosts"
)
_URL = re.compile(
    r"(?:valkey|redis)(?P<tls>s?)(?P<sentinel>\+sentinel)?://"
    r"(?:(?P<user>[^:]*):(?P<password>.*)@)?"
    r"(?P<hosts>[^/?@]+)(?(sentinel)/(?P<service>[^/?@]+))"
    r"(?:/(?P<database>[0-9]{0,9}))?(?:\?(?P<options>[^@]*))?"
)
_HOST = re.compile(r"(?:\[(?P<ipv6>[0-9A-Fa-f:.]+)\]|(?P<name>[\w.-]+))(?::(?P<port>[0-9]{1,5}))?")
_TLS_FILES = ("ssl_ca_certs", "ssl_certfile", "ssl_keyfile")
_SENTINEL_OPTIONS = ("sentinel_user", "sentinel_password", "sentinel_tls")


class Address(NamedTuple):
    host: str
    port: int

    def __str__(self) -> str:
        return f"{self.host}:{self.port}"


@dataclass(frozen=True)
class SentinelUrl:
    addresses: list[Address]
    service: str
    user: str | None
    password: str | None = field(repr=False)
    tls: bool


@dataclass(frozen=True)
class ValkeyUrl:
    addresses: list[Address]  # none where Sentinels give the address
    database: int
    user: str | None
    password: str | None = field(repr=False)
    tls: bool
    tls_files: dict[str, str]
    sentinel: SentinelUrl | None

    @classmethod
    def parse(cls, text: str) -> Self:
        url = _URL.fullmatch(text)
        if not url:
            raise StoreError(f"a store is a folder, or a URL of the form {_FORM}")
        options = dict(parse_qsl(url["options"] or "", keep_blank_values=True))
        sentinel = _sentinel(url, options) if url["sentinel"] else None
        tls_files = {name: options[name] for name in _TLS_FILES if name in options}
        known = {*tls_files, *(_SENTINEL_OPTIONS if sentinel else ())}
        any_tls = url["tls"] or (sentinel and sentinel.tls)
        if options.keys() - known or (tls_files and not any_tls):
            raise StoreError(
                f"a store's options are {', '.join(_TLS_FILES)}, with TLS only; "
                f"and {', '.join(_SENTINEL_OPTIONS)}, with +sentinel only"
            )
        return cls(
            addresses=[] if sentinel else _addresses(url["hosts"], default_port=6379),
            database=int(url["database"] or 0),
            user=unquote(url["user"] or "") or None,
            password=unquote(url["password"] or "") or None,
            tls=bool(url["tls"]),
            tls_files=tls_files,
            sentinel=sentinel,
        )

    def redact(self, text: str) -> str:
        passwords = [self.password, self.sentinel.password if self.sentinel else None]
        for password in filter(None, passwords):
            text = text.replace(password, "***")
        return text


def _sentinel(url: re.Match[str], options: dict[str, str]) -> SentinelUrl:
    tls = options.get("sentinel_tls", "yes" if url["tls"] else "no")
    if tls not in ("yes", "no"):
        raise StoreError("a store's sentinel_tls is yes or no")
    return SentinelUrl(
        addresses=_addresses(url["hosts"], default_port=26379),
        service=unquote(url["service"]),
        user=options.get("sentinel_user") or None,
        password=options.get("sentinel_password") or None,
        tls=tls == "yes",
    )


def _addresses(hosts: str, default_port: int) -> list[Address]:
    addresses = []
    for text in hosts.split(","):
        host = _HOST.fullmatch(text)
        if not host or not 0 < (port := int(host["port"] or default_port)) < 65536:
            raise StoreError(f"the store's host or port is malformed; the form is {_FORM}")
        addresses.append(Address(host["ipv6"] or host["name"], port))
    return addresses
