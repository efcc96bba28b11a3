"""A backup says which format version each bandit needs, and as a whole the highest."""

import io

import pytest

from betabucket_server.journal.contract import Diverged
from betabucket_server.service.backups.backup_file import (
    SIGNATURE,
    BackupFile,
    Copy,
    Heading,
    chunks,
)

PLAIN, NEW = Copy(Heading("plain", 0, []), []), Copy(Heading("new", 0, [], version=2), [])


def test_each_bandit_keeps_its_own_version():
    data = b"".join(chunks([PLAIN, NEW], version=2))
    assert data.startswith(SIGNATURE + (2).to_bytes(8))
    backup = BackupFile(io.BytesIO(data), "it")
    assert [backup.version_of(name) for name in backup.names] == [1, 2]


def test_a_bandit_that_outgrows_the_files_version_ends_the_backup():
    with pytest.raises(Diverged, match=r"'new' changed.*retry"):
        list(chunks([PLAIN, NEW], version=1))
