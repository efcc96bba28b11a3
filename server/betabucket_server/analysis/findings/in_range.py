"""Makes an analysis of a range of time say what it covers, and claim nothing beyond that."""

from betabucket.v1 import analysis_service_pb2 as api
from betabucket_server.analysis.findings.answers import Standing, answers
from betabucket_server.analysis.findings.diagnostics import diagnose_lift
from betabucket_server.analysis.wording import counted, duration, percent
from betabucket_server.model.format.records import ArmState
from betabucket_server.service.views.range_view import RangeView
from betabucket_server.service.views.time_range import in_words


def confine(reply: api.AnalyzeResponse, view: RangeView) -> None:
    """Take out the figures that would need the buckets that were not kept."""
    summary, (since, until) = reply.summary, view.time_range
    reply.time_range.since, reply.time_range.until = since, until
    reply.time_range.resolution = view.resolution
    reply.time_range.has_every_bucket = view.has_every_bucket
    active = set(view.arm_names[(view.arms["state"] == ArmState.ACTIVE).nonzero()[0]].tolist())
    for arm in reply.arms:
        arm.active = arm.arm in active
    if not view.has_every_tally:
        summary.ClearField("lift")
        summary.ClearField("sample_ratio")
    if view.has_every_bucket:
        return
    summary.trials, summary.successes = view.arms["trials"].sum(), view.arms["successes"].sum()
    for name in ("overall_leader", "overall_settled", "differing", "occupancy"):
        summary.ClearField(name)
    for arm in reply.arms:
        arm.ClearField("adjusted_rate")
        arm.ClearField("adjusted_value")
    for bucket in reply.buckets:
        bucket.differs, bucket.share = False, bucket.trials / (summary.trials or 1)
    reply.other_buckets.differs[:] = [False] * len(reply.other_buckets.differs)


def findings_in_range(standing: Standing, view: RangeView) -> list[api.Finding]:
    """Of the warnings, only those about lift concern a range. The rest are about the present."""
    found, undecided = answers(standing), {"no_contest", "no_winner"}
    unfounded = {"no_data", *undecided}  # They speak of the bandit as it is now.
    if view.ratios.min() < 1:
        unfounded.add("no_control")
    kept = [finding for finding in found if finding.code not in unfounded]
    if standing.summary.buckets and found[0].code in undecided:
        kept.insert(0, _no_winner(standing))
    return [_coverage(standing, view), *kept, *diagnose_lift(standing)]


def _no_winner(standing: Standing) -> api.Finding:
    summary, busiest = standing.summary, standing.arms[0]
    return api.Finding(
        code="no_winner",
        title="This time alone shows no winner",
        detail=f"“{busiest.arm}” had {percent(busiest.share)} of its "
        f"{counted(round(summary.trials), 'trial')}. An arm that lost earlier is seldom shown "
        "again, so a range can lack a winner that the bandit has found.",
        advice="For the verdict on all the evidence, analyse with no range.",
    )


def _coverage(standing: Standing, view: RangeView) -> api.Finding:
    (since, until), summary, noun = view.time_range, standing.summary, standing.noun
    parts = [f"Its bins are up to {duration(view.resolution)} long, and its counts have no decay."]
    if not summary.trials:
        parts = ["No trial was counted in that time. History with no times is in no range."]
    elif view.has_features:
        parts.append("With Features no counts are kept by value and time, so no winner is named.")
    elif not view.has_every_bucket:
        parts.append(
            f"Counts by time were kept for {counted(summary.buckets, noun)}, the busiest. The rest "
            "are only in the totals, so there is no overall leader and no overall lift."
        )
    if view.starts_at_upgrade:
        parts.insert(0, f"Counts by time begin at {in_words(since)}, after this bandit's upgrade.")
    start = in_words(since) if since < until else "the time up"
    return api.Finding(
        code="time_range",
        title=f"This covers {start} to {in_words(until)}",
        detail=" ".join(parts),
        advice="For warnings about the present, analyse with no range.",
    )
