"""Rewards that arrive after their window, and do not say when they happened.

Where silence is ignored, a decision is a trial only if it is reported. To take the time of arrival
for the time of the outcome would then drop whichever kind is slower to arrive, as a rule the zeros,
and keep the other. So these are dated at the end of the window, zeros and clicks alike. That is
done before they are journaled, so that a replica of any release counts them.
"""

import numpy as np

from betabucket_server.model.arrays.types import Bytes, Flags, Floats
from betabucket_server.model.format import ids
from betabucket_server.service.live import LiveBandit


def dated_in_window(live: LiveBandit, texts: Bytes, occurred_at: Floats, stamped: Flags) -> Floats:
    """Return the times to journal. A `stamped` time is only when a client was given the reward."""
    if not live.ever_ignored_silence:
        return occurred_at
    with live.state as (bandit, _):
        revisions = bandit.revisions.for_rewards
    decisions = ids.claims(ids.unpack(texts)[0])  # unchecked, since the fold refuses a forged id
    terms = revisions.take(decisions["revision"], mode="clip")
    window_ends = decisions["time"] + terms["window"]
    given = occurred_at if len(occurred_at) else np.zeros(len(texts))
    untimed = (given == 0) | stamped if len(stamped) else given == 0
    untimed &= (terms["window"] > 0) & (terms["silence_fails"] == 0)
    return np.where(untimed, np.minimum(np.where(given, given, live.now()), window_ends), given)
