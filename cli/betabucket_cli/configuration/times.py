"""Times as people write them, in files and in options."""

import re
from datetime import UTC, datetime

_SECONDS = re.compile(r"[0-9]{9,30}(?:\.[0-9]*)?")  # with fewer digits it may be a date: 20250131


def parse_time(text: str) -> float | None:
    """Read ISO 8601 or seconds since the epoch, or return None. With no zone it is UTC."""
    text = text.strip()
    if _SECONDS.fullmatch(text):
        return float(text)
    try:
        moment = datetime.fromisoformat(text.removesuffix(" UTC"))
    except ValueError:
        return None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
