"""How the SQLite database is laid out."""

# Half the usual size, since even a small entry takes a page of its own.
_PAGE_BYTES = 2048
# From SQLite's file format: what an overflow page holds, and the least that a row keeps out of it.
_OVERFLOW_BYTES = _PAGE_BYTES - 4
_LOCAL_BYTES = (_PAGE_BYTES - 12) * 32 // 255 - 23

SETTINGS = f"""
    PRAGMA locking_mode = EXCLUSIVE;
    PRAGMA page_size = {_PAGE_BYTES};
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = FULL;
    PRAGMA fullfsync = ON;
    PRAGMA secure_delete = ON;
    PRAGMA temp_store = MEMORY;
    PRAGMA wal_autocheckpoint = {(4 << 20) // _PAGE_BYTES};
    PRAGMA journal_size_limit = {8 << 20};
"""

SCHEMA = """
    BEGIN;
    CREATE TABLE store (commits INTEGER);
    CREATE TABLE journals (id INTEGER PRIMARY KEY, name TEXT UNIQUE, head INTEGER, mark INTEGER);
    CREATE TABLE snapshots (journal INTEGER PRIMARY KEY, sequence INTEGER, manifest BLOB);
    CREATE TABLE pieces (
        journal INTEGER, id INTEGER, padding BLOB, data BLOB,
        UNIQUE (journal, id)
    );
    CREATE TABLE entries (
        journal INTEGER, sequence INTEGER, mark INTEGER, padding BLOB, data BLOB,
        UNIQUE (journal, sequence)
    );
    INSERT INTO store VALUES (1);
    PRAGMA user_version = 1;
    COMMIT;
"""


def padding(data: bytes | memoryview) -> int:
    """Return how many zeros, put before the data, push all of it onto overflow pages.

    `secure_delete` alone is not enough: when SQLite rebalances a table it can leave copies of rows
    in the gaps of its pages. Overflow pages are never moved or shared, and are zeroed when freed.
    """
    return _LOCAL_BYTES + -len(data) % _OVERFLOW_BYTES
