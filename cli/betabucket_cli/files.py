"""The files that commands write."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from betabucket_cli.console import CommandError


def check_folder_of(path: Path) -> None:
    if not path.resolve().parent.is_dir():
        raise CommandError(f"there is no folder {path.parent}; create it first")


def check_html_path(path: Path) -> None:
    """So that a slip cannot overwrite a data file with HTML."""
    if path.suffix.lower() not in (".html", ".htm"):
        raise CommandError(f"{path} would hold HTML; name it {path.stem}.html")
    check_folder_of(path)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A draft in a private folder, which becomes `path` only if the block ends without an error."""
    with TemporaryDirectory(prefix=".betabucket-", dir=path.parent) as folder:
        draft = Path(folder, "draft")
        yield draft
        os.replace(draft, path)
