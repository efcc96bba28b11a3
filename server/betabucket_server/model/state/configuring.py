"""The settings and buckets that a change of configuration leads to, or why it is refused."""

from msgspec import structs

from betabucket_server.model.buckets import Buckets, Features, Segments
from betabucket_server.model.errors import Conflict, Invalid, quoted
from betabucket_server.model.format import events
from betabucket_server.model.format.snapshots import Moment
from betabucket_server.model.settings import FIELDS, Prior, Settings


def suited_to(buckets: Buckets, settings: Settings) -> Settings:
    """With `Features` the default prior is the learned one, and there is no other."""
    if not isinstance(buckets, Features) or settings.prior.learned:
        return settings
    if settings.prior != Prior():
        raise Invalid("prior", "with Features the prior is always learned; leave it out")
    return structs.replace(settings, prior=Prior(learned=True))


def settings_asked(event: events.Configured, now: Moment) -> Settings:
    for name in event.fields:
        if name not in FIELDS:
            raise Invalid("fields", f"{quoted(name)} is none of {', '.join(FIELDS)}")
        value = getattr(now.settings, name)
        seen = getattr(event.expected or now.settings, name)
        if value not in (seen, getattr(event.settings, name)):
            text = f"someone else changed it from {seen} to {value}; look again, then retry"
            raise Conflict(name, text)
    changes = {name: getattr(event.settings, name) for name in event.fields}
    settings = suited_to(now.buckets, structs.replace(now.settings, **changes))
    settings.check_change_from(now.settings)
    return settings


def buckets_asked(event: events.Configured, present: Buckets) -> Buckets:
    asked = event.buckets
    if asked is None or asked == present:
        return present
    if isinstance(asked, Segments) and isinstance(present, Segments):
        return present.joined(asked)
    if event.expected_buckets not in (None, present):
        text = f"someone else changed them to {str(present)[:300]}"
        raise Conflict("buckets", f"{text}; look again, then retry")
    return asked
