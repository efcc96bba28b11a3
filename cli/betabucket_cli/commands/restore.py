"""`betabucket restore`."""

from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from betabucket_cli.console import JsonFlag, print_result
from betabucket_cli.serving.store_options import (
    DEFAULT_STORE,
    AcceptFailoverLoss,
    AcceptUnsafeStore,
    StoreOption,
    require_unix,
)


def command(
    file: Annotated[Path, typer.Argument(help="What `betabucket backup` wrote.", dir_okay=False)],
    store: StoreOption = DEFAULT_STORE,
    accept_unsafe_store: AcceptUnsafeStore = False,
    accept_failover_loss: AcceptFailoverLoss = False,
    bandit: Annotated[
        list[str] | None, typer.Option(help="Only this bandit. May be given again.")
    ] = None,
    replace: Annotated[
        bool, typer.Option("--replace", help="Overwrite the store's bandits of the same names.")
    ] = False,
    check: Annotated[bool, typer.Option("--check", help="Only check the file.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Put a backup's bandits into a store: a folder whose server is stopped, or any Valkey."""
    from betabucket_server.service.backups import backup
    from betabucket_server.service.backups.backup_file import BackupFile

    if not check:
        require_unix("restore")
        from betabucket_server.journal.stores import name_of_store, open_store
    with file.open("rb") as opened:
        contents = BackupFile(opened, str(file))
        names = backup.check(contents, bandit or ())
        if not check:
            target = open_store(
                store, accept_unsafe=accept_unsafe_store, accept_failover_loss=accept_failover_loss
            )
            with closing(target):
                backup.restore(contents, names, target, replace)
    done = "checked" if check else "restored"
    words = f"{done} {', '.join(names) or 'a backup of no bandits'}"
    print_result(as_json, {done: names}, words if check else f"{words} into {name_of_store(store)}")
