"""`betabucket backup`."""

import json
import os
import tempfile
import threading
from pathlib import Path
from typing import Annotated, BinaryIO

import grpc
import typer

from betabucket import UnavailableError
from betabucket._transport.channels import Credentials, open_channel
from betabucket._transport.failures import read_failure
from betabucket.v1.backup_service_pb2 import BackupRequest
from betabucket.v1.backup_service_pb2_grpc import BackupServiceStub
from betabucket_cli.connection import Connection, connected
from betabucket_cli.console import CommandError, JsonFlag, out, printable


@connected
def command(
    connection: Connection,
    file: Annotated[Path, typer.Argument(help="Where to write it.", dir_okay=False)],
    bandit: Annotated[
        list[str] | None, typer.Option(help="Only this bandit. May be given again.")
    ] = None,
    replace: Annotated[bool, typer.Option("--replace", help="Overwrite the file.")] = False,
    from_memory: Annotated[
        bool,
        typer.Option("--from-memory", help="Take what a server holds while its store is down."),
    ] = False,
    as_json: JsonFlag = False,
) -> None:
    """Copy a running server's bandits into one file, open decisions and all."""
    from betabucket_server.journal.contract import StoreError
    from betabucket_server.service.backup_file import BackupFile

    if file.exists() and not (replace and file.is_file()):
        raise CommandError(
            f"{file} exists; choose another name, or overwrite a file with --replace"
        )
    if not file.parent.is_dir():
        raise CommandError(f"there is no folder {file.parent}")
    request = BackupRequest(bandits=bandit, from_memory=from_memory)
    # The draft is private from birth, and takes the file's name only when it is whole and on disk.
    descriptor, draft = tempfile.mkstemp(dir=file.parent, prefix=".betabucket-", suffix=".partial")
    try:
        with open(descriptor, "w+b") as written:
            _download_from_any(connection, request, written)
            names = BackupFile(written, "what the server sent").names
            os.fsync(descriptor)
        os.replace(draft, file)
    except StoreError as error:
        raise CommandError(str(error)) from error
    finally:
        Path(draft).unlink(missing_ok=True)
    _sync_folder(file.parent)

    size = file.stat().st_size
    if as_json:
        print(json.dumps({"file": str(file), "bandits": names, "bytes": size}))
    else:
        count = f"{len(names):,} bandit{'s' * (len(names) != 1)}"
        out.print(f"backed up {count}, {size:,} bytes, to {printable(str(file))}", soft_wrap=True)


def _download_from_any(connection: Connection, request: BackupRequest, file: BinaryIO) -> None:
    credentials = Credentials(connection.token, connection.security())
    failures = []
    for address in map(str.strip, connection.address.split(",")):
        file.seek(0)
        file.truncate()
        try:
            return _download(address, credentials, connection.timeout, request, file)
        except grpc.RpcError as status:
            error = read_failure(status).error
            if not isinstance(error, UnavailableError):
                raise error from None
            silent = status.code() is grpc.StatusCode.CANCELLED
            reason = (
                f"it sent nothing for {connection.timeout:g} s (--timeout)" if silent else error
            )
            failures.append(f"no backup from {address}: {reason}")
    raise CommandError("\n".join(failures))


def _download(
    address: str, credentials: Credentials, patience: float, request: BackupRequest, file: BinaryIO
) -> None:
    """A backup takes as long as it is large, so the timeout is for each piece."""
    with open_channel(grpc, address, credentials) as channel:
        pieces = BackupServiceStub(channel).Backup(request, metadata=credentials.metadata)
        while True:
            watchdog = threading.Timer(patience, pieces.cancel)
            watchdog.start()
            try:
                piece = next(pieces, None)
            finally:
                watchdog.cancel()
            if piece is None:
                return file.flush()
            file.write(piece.data)


def _sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
