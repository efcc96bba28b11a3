"""`betabucket serve`."""

import os
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from betabucket_cli.serving.store_options import (
    DEFAULT_STORE,
    AcceptFailoverLoss,
    AcceptUnsafeStore,
    StoreOption,
    require_unix,
)

# Not an option, since any user of a machine can read a process's arguments.
TOKENS_VARIABLE = "BETABUCKET_TOKENS"

_SECURITY, _OPERATIONS, _LOG = "Security", "Operations", "Decision log"
_DAY = 86_400


class LogFormat(StrEnum):
    LOGFMT = "logfmt"
    JSON = "json"


class LogLevel(StrEnum):
    INFO = "info"
    WARNING = "warning"
    ERROR = "error"


def _option(name: str, text: str, panel: str | None = None, **more: Any) -> Any:
    variable = f"BETABUCKET_{name.replace('-', '_').upper()}"
    return typer.Option(f"--{name}", envvar=variable, help=text, rich_help_panel=panel, **more)


def command(
    listen: Annotated[
        str, _option("listen", "HOST:PORT. Port 0 takes a free one.")
    ] = "127.0.0.1:50051",
    http: Annotated[
        str | None, _option("http", "Answer HTTP and JSON too, at PORT on loopback, or HOST:PORT.")
    ] = None,
    store: StoreOption = DEFAULT_STORE,
    accept_unsafe_store: AcceptUnsafeStore = False,
    accept_failover_loss: AcceptFailoverLoss = False,
    seed: Annotated[int | None, _option("seed", "Make the draws repeatable.", min=0)] = None,
    tokens_file: Annotated[
        Path | None,
        _option("tokens-file", f"Lines of ROLE:TOKEN. Or set {TOKENS_VARIABLE}.", _SECURITY),
    ] = None,
    server_cert: Annotated[
        Path | None, _option("server-cert", "Use TLS, with this PEM certificate chain.", _SECURITY)
    ] = None,
    server_key: Annotated[Path | None, _option("server-key", "Its private key.", _SECURITY)] = None,
    client_ca: Annotated[
        Path | None, _option("client-ca", "Require certificates from this authority.", _SECURITY)
    ] = None,
    allow_unauthenticated: Annotated[
        bool, _option("allow-unauthenticated", "Beyond loopback, let anyone in.", _SECURITY)
    ] = False,
    allow_plaintext_tokens: Annotated[
        bool,
        _option("allow-plaintext-tokens", "Beyond loopback, take tokens without TLS.", _SECURITY),
    ] = False,
    http_host: Annotated[
        list[str] | None,
        _option("http-host", "With no tokens or TLS, a name that HTTP callers use.", _SECURITY),
    ] = None,
    no_context_samples: Annotated[
        bool,
        _option("no-context-samples", "Keep no text of features' values for reports.", _SECURITY),
    ] = False,
    metrics: Annotated[
        str | None,
        _option("metrics", "Serve metrics at PORT on loopback, or HOST:PORT.", _OPERATIONS),
    ] = None,
    log_format: Annotated[
        LogFormat, _option("log-format", "Logs go to standard error.", _OPERATIONS)
    ] = LogFormat.LOGFMT,
    log_level: Annotated[
        LogLevel, _option("log-level", "The least that is logged.", _OPERATIONS)
    ] = LogLevel.INFO,
    max_calls: Annotated[
        int,
        _option("max-calls", "Shed calls of a kind past this many.", _OPERATIONS, min=1, max=10**5),
    ] = 256,
    connection_age: Annotated[
        int,
        _option(
            "connection-age", "Seconds until a client reconnects.", _OPERATIONS, min=1, max=_DAY
        ),
    ] = 120,
    drain_delay: Annotated[
        int,
        _option("drain-delay", "Seconds to serve on after SIGTERM.", _OPERATIONS, min=0, max=_DAY),
    ] = 0,
    decision_log: Annotated[
        Path | None,
        _option(
            "decision-log",
            "Write each decision, its context and its outcome here.",
            _LOG,
            metavar="FOLDER",
        ),
    ] = None,
    decision_log_days: Annotated[
        int, _option("decision-log-days", "Delete what is older.", _LOG, min=1, max=36_500)
    ] = 30,
    decision_log_interval: Annotated[
        int,
        _option(
            "decision-log-interval",
            "Seconds between writes, which a kill can lose.",
            _LOG,
            min=1,
            max=3600,
        ),
    ] = 10,
) -> None:
    """Run a server until it is sent SIGTERM or Ctrl-C."""
    require_unix("serve")
    from betabucket_cli.serving import lifecycle

    lifecycle.exit_at_once_on_signals()
    lifecycle.collect_seldom_until_prepared()

    from betabucket_server.journal.stores import open_store
    from betabucket_server.rpc.addresses import Address
    from betabucket_server.rpc.logs import log_to_standard_error
    from betabucket_server.rpc.security import Security, Tokens, read_file

    log_to_standard_error(log_level, as_json=log_format is LogFormat.JSON)
    sources = {}
    if tokens_file:
        contents = read_file("--tokens-file", tokens_file)
        sources[str(tokens_file)] = contents.decode("utf-8-sig", "replace")
    if TOKENS_VARIABLE in os.environ:
        sources[TOKENS_VARIABLE] = os.environ[TOKENS_VARIABLE]
    security = Security(
        tokens=Tokens(sources) if sources else None,
        cert=server_cert,
        key=server_key,
        client_ca=client_ca,
        allow_unauthenticated=allow_unauthenticated,
        allow_plaintext_tokens=allow_plaintext_tokens,
    )
    # The server checks these too, but only after the slow imports, and with a store made for it.
    address = Address.parse(listen)
    security.credentials()
    for each in [address, Address.parse(http)] if http else [address]:
        security.check_exposure(each)
        each.require_free()

    from betabucket_server.rpc.server import Server
    from betabucket_server.service.decision_log.log import DecisionLog

    log = None
    if decision_log:
        log = DecisionLog(decision_log, decision_log_days * _DAY, decision_log_interval)

    def start() -> Server:
        return Server(
            open_store(
                store, accept_unsafe=accept_unsafe_store, accept_failover_loss=accept_failover_loss
            ),
            str(address),
            http=http,
            http_hosts=[*(http_host or []), (http or "").rpartition(":")[0]],
            seed=seed,
            security=security,
            metrics=metrics,
            max_calls=max_calls,
            connection_age=connection_age,
            context_samples=not no_context_samples,
            decision_log=log,
            prepare=lifecycle.prepare_process,
        )

    lifecycle.run(start, drain_delay)
