"""numba's cache on disk, mended in two ways.

numba builds into a kernel the kernels and constants that it uses, but notices a change only in
the kernel's own file. Here the key covers every file of ours that this file imports, directly or
not. And a damaged cache file, on which numba would raise, counts as missing.
"""

import ast
import hashlib
import pickle
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from numba.core.caching import FunctionCache, IndexDataCacheFile

_CHECKSUM_BYTES = hashlib.sha256().digest_size


class KernelCache(FunctionCache):  # type: ignore[misc]
    """It is in the folder that numba chooses, and raises RuntimeError if none is writable."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        source = Path(function.__code__.co_filename)
        self._module = source.stem
        self._digest = _digest(source, source.parents[function.__module__.count(".")])
        # With the digest in their names, two versions that share a folder never share a file.
        name = f"{self._impl.filename_base}.{self._digest}"
        self._cache_file = _CheckedFiles(self.cache_path, name, self._digest)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        """Delete what other versions of the module left, then save. A full disk costs only time."""
        with suppress(OSError):
            for file in Path(self.cache_path).glob(f"{self._module}.*.nb[ic]"):
                if self._digest not in file.name:
                    file.unlink(missing_ok=True)
            super().save_overload(signature, compiled)


class _CheckedFiles(IndexDataCacheFile):  # type: ignore[misc]
    """A kernel's index, and a file of machine code for each signature, which ends in a checksum."""

    def _dump(self, value: Any) -> bytes:
        pickled: bytes = super()._dump(value)
        return pickled + hashlib.sha256(pickled).digest()

    def _load_data(self, name: str) -> Any:
        stored = Path(self._data_path(name)).read_bytes()
        pickled, checksum = stored[:-_CHECKSUM_BYTES], stored[-_CHECKSUM_BYTES:]
        return pickle.loads(pickled) if hashlib.sha256(pickled).digest() == checksum else None

    def _load_index(self) -> Any:
        try:
            return super()._load_index()
        except Exception:  # A damaged pickle can raise anything.
            return {}


@cache
def _digest(source: Path, root: Path) -> str:
    """Of a file and all that it imports from its own package, which is a folder in `root`."""
    files, unread = {source}, [source]
    while unread:
        found = _imported_files(unread.pop(), root) - files
        files |= found
        unread += found
    return hashlib.sha256(b"\0".join(file.read_bytes() for file in sorted(files))).hexdigest()[:16]


@cache
def _imported_files(source: Path, root: Path) -> set[Path]:
    paths: list[Path] = []
    for node in ast.walk(ast.parse(source.read_bytes())):
        if isinstance(node, ast.Import):
            paths += [root.joinpath(*each.name.split(".")) for each in node.names]
        elif isinstance(node, ast.ImportFrom):
            start = source.parents[node.level - 1] if node.level else root
            module = start.joinpath(*(node.module or "").split("."))
            paths += [module, *(module / each.name for each in node.names)]
    package = root / source.relative_to(root).parts[0]
    files = {file for path in paths for file in (Path(f"{path}.py"), path / "__init__.py")}
    return {file for file in files if file.is_relative_to(package) and file.is_file()}
