"""Takes a `record` back. Its rows were not kept, so the caller gives them again.

All that the bandit keeps is a `RecordReceipt`: when they counted, which says how they have aged,
and which arms and segments their names then stood for.
"""

from betabucket_server.model.format import events
from betabucket_server.model.format.snapshots import Moment
from betabucket_server.model.state.decisions.outcomes import Outcomes
from betabucket_server.model.state.decisions.recorded import recorded_rows
from betabucket_server.model.state.revisions import Revisions


def undo(outcomes: Outcomes, record: events.Recorded, now: Moment) -> bool:
    """Return False if it has been undone already."""
    receipt = outcomes.record_receipts.get(record.key)
    if record.key not in outcomes.kept_keys or receipt is None or receipt.as_of != record.as_of:
        return False
    del outcomes.kept_keys[record.key]
    credits, counted, timed = recorded_rows(record, outcomes.tables(), receipt.time)
    # History from before the bandit was made has aged by the half-life that was then the latest.
    then = Revisions(outcomes.revisions.table[: receipt.revision + 1])
    outcomes.values.record(record, counted, credits.times, now, undone=then)
    outcomes.cells.unlearn(credits.only(counted), then)
    outcomes.history.unrecord(credits, counted, timed, receipt.time)
    if outcomes.features is not None and counted.any():
        outcomes.features.unrecord(credits.only(counted), now.time)
    return True
