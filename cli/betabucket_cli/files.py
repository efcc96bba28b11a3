"""The files that commands write."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile

from betabucket_cli.console import CommandError


def check_writable(path: Path) -> None:
    """Refuse a file that could not be written, before any time is spent on what it would hold."""
    target = path.resolve()
    if not target.parent.is_dir():
        raise CommandError(f"there is no folder {target.parent}; create it first")
    if target.is_dir():
        raise CommandError(f"{path} is a folder; give the name of a file")
    try:
        TemporaryFile(dir=target.parent).close()
    except OSError as error:
        raise CommandError(f"cannot write in {target.parent}: {error.strerror}") from None


def check_html_path(path: Path) -> None:
    """So that a slip cannot overwrite a data file with HTML."""
    if path.suffix.lower() not in (".html", ".htm"):
        raise CommandError(f"{path} would hold HTML; name it {path.stem}.html")
    check_writable(path)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A draft in a private folder, which becomes `path` only if the block ends without an error."""
    with TemporaryDirectory(prefix=".betabucket-", dir=path.parent) as folder:
        draft = Path(folder, "draft")
        yield draft
        os.replace(draft, path)


@contextmanager
def rewriting(path: Path) -> Iterator[Path]:
    """As `replacing`, but a symbolic link stays one, and a file keeps its permissions."""
    target = path.resolve()
    with replacing(target) as draft:
        yield draft
        if target.is_file():
            draft.chmod(target.stat().st_mode)
