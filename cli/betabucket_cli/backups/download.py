"""Fetches a backup from the first server that gives one, into a file that is whole or absent."""

import os
import threading
from pathlib import Path
from typing import BinaryIO

import grpc

from betabucket import UnavailableError
from betabucket._transport.calls import read_failure
from betabucket._transport.channels import Credentials, open_channel
from betabucket.v1.backup_service_pb2 import BackupRequest
from betabucket.v1.backup_service_pb2_grpc import BackupServiceStub
from betabucket_cli.connection import Connection
from betabucket_cli.console import CommandError
from betabucket_cli.files import replacing
from betabucket_server.service.backups.backup_file import BackupFile


def download(connection: Connection, request: BackupRequest, path: Path) -> list[str]:
    """Return the names of the bandits, once the file has been checked and is on the disk."""
    with replacing(path) as draft, draft.open("w+b") as file:
        draft.chmod(0o600)  # it holds the secrets that sign decision ids
        _download_from_any(connection, request, file)
        names = BackupFile(file, "what the server sent").names
        os.fsync(file)
    _sync_folder(path.parent)
    return names


def _download_from_any(connection: Connection, request: BackupRequest, file: BinaryIO) -> None:
    credentials = Credentials(connection.token, connection.security())
    failures = []
    for address in connection.addresses:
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
    if not hasattr(os, "O_DIRECTORY"):  # Windows cannot open a folder
        return
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
