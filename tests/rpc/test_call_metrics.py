"""Our totals of calls, against Prometheus' own histogram."""

from prometheus_client import Histogram

from betabucket_server.rpc import call_metrics
from betabucket_server.rpc.call_metrics import CallMetrics


def by_bound(family):
    samples = [each for each in family.samples if not each.name.endswith("_created")]
    return {(each.name, each.labels.get("le")): each.value for each in samples}


def test_calls_that_end_together_are_each_counted_and_timed(monkeypatch):
    monkeypatch.setattr(call_metrics, "perf_counter", lambda: 0)
    metrics, durations = CallMetrics(), [0, 0.0005, 0.003, 0.003, 1, 60]
    theirs = Histogram("betabucket_call_seconds", "", buckets=call_metrics._SECONDS, registry=None)
    for seconds in durations:
        theirs.observe(seconds)

    metrics.by_method["Update"].count("OK", len(durations), [-seconds for seconds in durations])
    metrics.by_method["Update"].count("UNIMPLEMENTED")  # refused at the gate, and so not timed

    calls, times = metrics.collect()
    counted = {each.labels["code"]: each.value for each in calls.samples if each.value}
    assert counted == {"OK": 6, "UNIMPLEMENTED": 1}
    assert by_bound(times) == by_bound(*theirs.collect())
