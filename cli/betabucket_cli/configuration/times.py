"""Times as people write them, in files and in options."""

import re
from datetime import datetime

from betabucket._wire.scalars import zoned

_SECONDS = re.compile(r"[0-9]{9,30}(?:\.[0-9]*)?")  # with fewer digits it may be a date: 20250131


def parse_time(text: str) -> float | None:
    """Read ISO 8601 or seconds since the epoch, or return None. With no zone it is UTC."""
    text = text.strip()
    if _SECONDS.fullmatch(text):
        return float(text)
    try:
        return zoned(datetime.fromisoformat(text.removesuffix(" UTC"))).timestamp()
    except ValueError:
        return None
