"""The versions of the stored format, and the way from each to the next.

Everything is written under the oldest version whose readers would take it rightly. So a bandit
that uses nothing new can still be shared with, or handed back to, a server of an earlier release.

To change the format: raise VERSION, add the step that leads to it, and declare what older readers
would get wrong. A setting has its `since`, and an event `since` and `fields_since`. A fold that
leaves such a thing in the state calls `Moment.require_version`, for snapshots and backups.
"""

from collections.abc import Callable
from typing import Any

from betabucket_server.model.buckets import Buckets, Features
from betabucket_server.model.errors import Unreadable
from betabucket_server.model.format import events
from betabucket_server.model.settings import DECLARED, Settings

VERSION = 2

# An event or a part of a snapshot, as MessagePack's plain dicts and lists.
Plain = dict[str, Any]


def _from_1(stored: Plain) -> None:
    """Buckets could not change, so a snapshot's core had them in its definition alone."""
    if "definition" in stored:
        stored["now"]["buckets"] = stored["definition"]["buckets"]


_STEPS: dict[int, Callable[[Plain], None]] = {1: _from_1}


def require_known(version: int) -> None:
    if not 1 <= version <= VERSION:
        raise Unreadable(f"it has format version {version}, and this release reads up to {VERSION}")


def bring_forward(stored: Plain, version: int) -> None:
    """Change what was written under `version` into today's form."""
    for older in range(version, VERSION):
        _STEPS[older](stored)


def version_needed(buckets: Buckets, *settings: Settings) -> int:
    """The oldest version that can hold a bandit with these buckets and settings."""
    of_buckets = 2 if isinstance(buckets, Features) else 1
    return max([of_buckets, *(each.format_version for each in settings)])


def version_of(event: events.Event, buckets: Buckets) -> int:
    """The oldest version that can hold an event of a bandit with these buckets."""
    needed = [event.since, version_needed(buckets)]
    for name, since in event.fields_since.items():
        if getattr(event, name) is not None:
            needed.append(since)
    if isinstance(event, events.Configured):
        needed.append(event.settings.format_version)
        needed += (DECLARED[name].since for name in event.fields)  # even if set to their defaults
    return max(needed)
