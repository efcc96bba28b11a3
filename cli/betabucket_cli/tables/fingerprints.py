"""Digests by which a bandit knows a file again. Bandits keep them, so they cannot change."""

import hashlib
from collections.abc import Iterable
from pathlib import Path

_SHORTEST_BEGINNING = 2048
_LAYOUT = b'\r\n\t ",;|'


def digests_of_beginnings(texts: Iterable[str]) -> list[str]:
    """Each beginning is a quarter longer than the last. Separators and spaces are ignored."""
    digest, found, length, mark = hashlib.sha256(), [], 0, _SHORTEST_BEGINNING
    for text in texts:
        content = text.encode(errors="replace").translate(None, _LAYOUT)
        while length + len(content) > mark:
            digest.update(content[: mark - length])
            found.append(digest.hexdigest())
            content, length, mark = content[mark - length :], mark, mark + mark // 4
        digest.update(content)
        length += len(content)
    return [*found, digest.hexdigest()]


def digest_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
