"""The stated limits, and the check that each is made with. docs/api.md lists them."""

from collections.abc import Sequence

from betabucket_server.model.errors import Invalid, OverLimit, quoted

NAME_BYTES = 256
MESSAGE_BYTES = 32 * 2**20

# In one call
ROWS = 65_536
DECISIONS = 65_536
DRAWS = 100_000_000
LISTED_NAMES = 1_000_000
TOP = 1_000
RIVALS = 20_000  # arms in a row whose probability is worked out
ID_CHARACTERS = 16 * 2**20
MODELLED_ROWS = 1_000  # of a `record` under `Features`, since other writes wait while it is learned

# In one bandit
ARMS = 1_000_000
FORGOTTEN_ARMS = 100_000  # that can be told from names that never were arms
SEGMENTS = 10_000_000
HASH_BUCKETS = 2**31 - 1
HASHED_FEATURES = 64
FEATURES = 256
ARM_FEATURES = 16
FEATURE_CHANGES = 1_000
CELLS = 50_000_000
UNIT_BYTES = 2**30  # of the units that hold decisions: 16.7 million, or fewer with `Features`
REVISIONS = 1_000_000
COUNT = 1e12
VALUE = 1e15  # of one reward

# Of `occurred_at`, in seconds
EARLIEST_TIME = 631_152_000  # 1990, for a record. An earlier one is a date written as a number.
LATEST_TIME = 9.6e10  # the year 5000. A later one is in milliseconds.
CLOCK_SKEW = 300  # how far a record's may be in the future

# On one server
BANDITS = 10_000


def within(field: str, amount: int, limit: int, what: str, advice: str, rows: int = 0) -> None:
    """Refuse an amount over its limit. Give `rows` if the amount is in proportion to them."""
    if amount > limit:
        text = f"{amount:,} {what} is over the limit of {limit:,}; {advice}"
        raise OverLimit(field, text, fitting_rows=rows * limit // amount)


def check_names(field: str, names: Sequence[str], rows: Sequence[int] | None = None) -> None:
    """Refuse names that cannot be an arm's, a segment's or a feature's."""
    bad = [i for i, name in enumerate(names) if not 0 < len(name.encode()) <= NAME_BYTES]
    if bad:
        text = f"{quoted(names[bad[0]])} is not a name; use 1 to {NAME_BYTES} bytes of UTF-8"
        raise Invalid(field, text, bad if rows is None else (rows[i] for i in bad))


def check_key(key: str) -> None:
    if not 0 < len(key.encode()) <= 2 * NAME_BYTES:
        raise Invalid("key", f"give 1 to {2 * NAME_BYTES} bytes, so that a retry is safe")
