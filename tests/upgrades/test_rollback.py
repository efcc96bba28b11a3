"""What today's code stores of plain bandits opens in the last release, and the rest is refused."""

import json
import shutil
import tarfile
from contextlib import closing

from betabucket_server.journal.stores import open_store
from betabucket_server.service.backups.backup_file import Copy, Heading, chunks
from tests.upgrades.write_fixture import archive_of, pack, write_backup, write_folder

CLI = "-m", "betabucket_cli"


def known_to_the_release(described, released):
    """Drop the fields that have been added since, by an example of the release's description."""
    if not isinstance(described, dict) or not isinstance(released, dict):
        return described
    return {name: known_to_the_release(described[name], released[name]) for name in released}


def as_released_fixture(fixture, release):
    """Put the folder in the place of the release's own fixture, and return its tests of that."""
    with tarfile.open(archive_of(1, "folder")) as archive:
        examples = json.load(archive.extractfile("expected.json"))["bandits"]
    expected = json.loads((fixture / "expected.json").read_text())
    for name, bandit in expected["bandits"].items():
        bandit["info"] = known_to_the_release(bandit["info"], examples[name]["info"])
        for table in ("arms", "cells"):
            example = next(iter(examples[name][table].values()))
            rows = bandit[table]
            bandit[table] = {key: known_to_the_release(rows[key], example) for key in rows}
    (fixture / "expected.json").write_text(json.dumps(expected))
    suite = fixture.with_name(f"suite_of_{fixture.name}")
    suite.mkdir()
    pack(fixture, suite / "version-1.tar.xz")
    return shutil.copy(release.folder / "tests/formats/test_kept_folders.py", suite)


def test_a_folder_and_a_backup_of_plain_bandits_open_whole_in_the_release(release, tmp_path):
    folder, backup = tmp_path / "folder", tmp_path / "backup"
    for fixture, write in ((folder, write_folder), (backup, write_backup)):
        fixture.mkdir()
        write(fixture, version=1)
    restored = release.run(*CLI, "restore", backup / "backup", "--store", backup / "data")
    assert restored.returncode == 0, restored.stderr

    suites = [as_released_fixture(fixture, release) for fixture in (folder, backup)]
    options = ["--import-mode=importlib", "-p", "tests.conftest", f"--rootdir={tmp_path}"]
    done = release.run("-m", "pytest", "-q", *options, f"--basetemp={tmp_path / 'theirs'}", *suites)
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_release_refuses_a_folder_of_version_2_and_leaves_it_alone(release, tmp_path):
    with closing(open_store(str(tmp_path))) as store:
        store.create("feed", 0, {"state": b"new"}, version=2)
    before = (tmp_path / "journal.db").read_bytes()
    done = release.run(*CLI, "serve", "--store", tmp_path, "--listen", "127.0.0.1:0", timeout=120)
    assert done.returncode == 1
    assert "upgrade betabucket" in " ".join(done.stderr.split())
    assert (tmp_path / "journal.db").read_bytes() == before


def test_the_release_refuses_a_backup_of_version_2(release, tmp_path):
    copy = Copy(Heading("feed", 0, ["state"], version=2), [b"new"])
    (tmp_path / "backup").write_bytes(b"".join(chunks([copy], version=2)))
    done = release.run(*CLI, "restore", tmp_path / "backup", "--store", tmp_path / "data")
    assert done.returncode == 1
    assert "upgrade betabucket" in " ".join(done.stderr.split())
    assert not (tmp_path / "data").exists()
