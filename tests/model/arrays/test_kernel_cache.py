"""Each start imports a tiny package afresh, whose one kernel calls a kernel in another file."""

import importlib
import sys

import pytest
from numba.core import config

from betabucket_server.model.arrays import kernel_cache

KERNEL = "from betabucket_server.model.arrays.compiler import kernel\n"
FILES = {
    "__init__": "",
    "constants": "STEP = 1\n",
    "inner": f"{KERNEL}from tiny import constants\n@kernel\ndef step(): return constants.STEP\n",
    "outer": f"{KERNEL}from tiny.inner import step\n@kernel\ndef answer(): return 10 + step()\n",
    "service": "from tiny.outer import answer\n",
}


@pytest.fixture
def package(tmp_path, monkeypatch):
    (folder := tmp_path / "tiny").mkdir()
    for name, text in FILES.items():
        (folder / f"{name}.py").write_text(text)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "cache"))
    config.reload_config()
    yield folder
    monkeypatch.undo()
    config.reload_config()


def start():
    """Give the kernel's answer, and whether it had to be compiled."""
    kernel_cache._digest.cache_clear()
    kernel_cache._imported_files.cache_clear()
    try:
        answer = importlib.import_module("tiny.service").answer
        return answer(), bool(answer.stats.cache_misses)
    finally:
        for name in ["tiny", *(f"tiny.{name}" for name in FILES)]:
            sys.modules.pop(name, None)


def cached(package, pattern="*.nb[ic]"):
    return sorted((package.parent / "cache").rglob(pattern))


def test_a_change_in_a_file_that_feeds_a_kernel_compiles_it_again_and_leaves_nothing_stale(package):
    assert start() == (11, True)
    assert start() == (11, False)
    (package / "constants.py").write_text("STEP = 2\n")
    assert start() == (12, True)
    (package / "inner.py").write_text(f"{KERNEL}\n\n\n@kernel\ndef step(): return 3\n")
    assert start() == (13, True)
    assert len(cached(package)) == 4  # an index and the code, for each kernel


def test_a_change_in_a_file_that_only_calls_a_kernel_compiles_nothing(package):
    start()
    (package / "service.py").write_text(FILES["service"] + "CHANGED = True\n")
    assert start() == (11, False)


@pytest.mark.parametrize("pattern", ["*.nbi", "*.nbc"])
@pytest.mark.parametrize(
    "damage",
    [
        lambda stored: b"",
        lambda stored: stored[: len(stored) // 2],
        lambda stored: stored[:100] + bytes(200) + stored[300:],
    ],
    ids=["empty", "cut short", "a hole"],
)
def test_a_damaged_file_is_compiled_again_and_replaced(package, pattern, damage):
    start()
    for file in cached(package, pattern):
        file.write_bytes(damage(file.read_bytes()))
    assert start() == (11, True)
    assert start() == (11, False)
