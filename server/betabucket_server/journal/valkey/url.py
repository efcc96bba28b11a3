"""Reads a Valkey URL. No message here quotes it, since any part of a wrong one may be a secret."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple, Self
from urllib.parse import parse_qsl, unquote

from betabucket_server.journal.contract import StoreError

_FORM = "valkey[s]://[[USER]:PASSWORD@]HOST[:PORT][,HOST[:PORT]...][/DATABASE][?OPTIONS]"
_URL = re.compile(
    r"valkey(?P<tls>s?)://(?:(?P<user>[^:]*):(?P<password>.*)@)?"
    r"(?P<hosts>[^/?@]+)(?:/(?P<database>[0-9]{0,9}))?(?:\?(?P<options>[^@]*))?"
)
_HOST = re.compile(r"(?:\[(?P<ipv6>[0-9A-Fa-f:.]+)\]|(?P<name>[\w.-]+))(?::(?P<port>[0-9]{1,5}))?")
_TLS_FILES = ("ssl_ca_certs", "ssl_certfile", "ssl_keyfile")


class Address(NamedTuple):
    host: str
    port: int

    def __str__(self) -> str:
        return f"{self.host}:{self.port}"


@dataclass(frozen=True)
class ValkeyUrl:
    addresses: list[Address]
    database: int
    user: str | None
    password: str | None = field(repr=False)
    tls: bool
    tls_files: dict[str, str]

    @classmethod
    def parse(cls, text: str) -> Self:
        url = _URL.fullmatch(text)
        if not url:
            raise StoreError(f"a store is a folder, or a URL of the form {_FORM}")
        options = dict(parse_qsl(url["options"] or "", keep_blank_values=True))
        if options and not (url["tls"] and options.keys() <= set(_TLS_FILES)):
            raise StoreError(f"a store's options are {', '.join(_TLS_FILES)}, with valkeys:// only")
        return cls(
            addresses=[_address(host) for host in url["hosts"].split(",")],
            database=int(url["database"] or 0),
            user=unquote(url["user"] or "") or None,
            password=unquote(url["password"] or "") or None,
            tls=bool(url["tls"]),
            tls_files=options,
        )

    def redact(self, text: str) -> str:
        return text.replace(self.password, "***") if self.password else text


def _address(text: str) -> Address:
    host = _HOST.fullmatch(text)
    if not host or not 0 < (port := int(host["port"] or 6379)) < 65536:
        raise StoreError(f"the store's host or port is malformed; the form is {_FORM}")
    return Address(host["ipv6"] or host["name"], port)
