"""`betabucket backup`."""

from pathlib import Path
from typing import Annotated

import typer

from betabucket.v1.backup_service_pb2 import BackupRequest
from betabucket_cli.connection import Connection
from betabucket_cli.console import CommandError, JsonFlag, print_result
from betabucket_cli.files import check_writable
from betabucket_server.analysis.wording import counted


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
    from betabucket_cli.backups.download import download

    if file.exists() and not (replace and file.is_file()):
        raise CommandError(
            f"{file} exists; choose another name, or overwrite a file with --replace"
        )
    check_writable(file)
    names = download(connection, BackupRequest(bandits=bandit, from_memory=from_memory), file)
    size = file.stat().st_size
    words = f"backed up {counted(len(names), 'bandit')}, {size:,} bytes, to {file}"
    print_result(as_json, {"file": str(file), "bandits": names, "bytes": size}, words)
