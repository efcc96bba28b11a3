# Example Prometheus rules, for servers scraped as the job "betabucket". Fit the thresholds to your
# traffic. Update and pending counts are the same on every replica: take their max, not their sum.
# To test them: promtool test rules deploy/alerts.test.yml
groups:
  - name: betabucket
    rules:
      - alert: BetabucketDown
        expr: up{job="betabucket"} == 0 or betabucket_ready == 0
        for: 5m
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.instance }} is not serving."
      - alert: BetabucketMissing
        expr: absent(up{job="betabucket"})
        for: 5m
        labels: {severity: page}
        annotations:
          summary: "Prometheus knows of no betabucket server."
      - alert: BetabucketStoreDown
        expr: betabucket_store_up == 0
        for: 1m
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.instance }} cannot write. It selects, and learns nothing."
      - alert: BetabucketUnreadableBandit
        expr: betabucket_unreadable_bandits > 0
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.instance }} has stopped serving a bandit. Its log says which, and why."
      - alert: BetabucketStoreLostData
        expr: betabucket_lost_bandits > 0
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.instance }} holds the last copy of a bandit. Do not restart it: back up, then restore."
      - alert: BetabucketReplicaBehind
        expr: betabucket_journal_lag_seconds > 10 and betabucket_ready == 1
        for: 2m
        labels: {severity: ticket}
        annotations:
          summary: "{{ $labels.instance }} is selecting from old evidence."
      - alert: BetabucketShedding
        expr: >
          sum by (instance) (rate(betabucket_calls_total{code="RESOURCE_EXHAUSTED"}[5m]))
          / sum by (instance) (rate(betabucket_calls_total[5m])) > 0.01
        for: 5m
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.instance }} is overloaded, or its callers are past a limit."
      - alert: BetabucketFailing
        # The second half finds failures from before a server's first scrape, which have no rate.
        expr: >
          sum by (instance) (rate(betabucket_calls_total{code=~"INTERNAL|DATA_LOSS"}[5m])) > 0
          or sum by (instance) (
            betabucket_calls_total{code=~"INTERNAL|DATA_LOSS"} unless betabucket_calls_total offset 5m
          ) > 0
        labels: {severity: page}
        annotations:
          summary: "Calls fail inside {{ $labels.instance }}. Read its log."
      - alert: BetabucketSlowSelects
        expr: >
          histogram_quantile(0.99, sum by (instance, le)
          (rate(betabucket_call_seconds_bucket{method=~"Select.*|RerankBatch"}[5m]))) > 0.05
        for: 10m
        labels: {severity: ticket}
        annotations:
          summary: "One select in a hundred takes over 50 ms on {{ $labels.instance }}."
      - alert: BetabucketNoUpdates
        expr: >
          sum by (bandit) (increase(betabucket_decisions_total[30m])) > 10000 and
          max by (bandit) (increase(betabucket_updates_total{status="APPLIED"}[30m])) == 0
        for: 10m
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.bandit }} serves, and hears no rewards. Check what sends them."
      - alert: BetabucketUpdatesNotLearned
        expr: >
          max by (bandit) (sum without (status) (rate(betabucket_updates_total{status=~"LATE|UNKNOWN"}[15m])))
          / max by (bandit) (sum without (status) (rate(betabucket_updates_total[15m]))) > 0.05
        for: 15m
        labels: {severity: ticket}
        annotations:
          summary: "Over 5% of the updates of {{ $labels.bandit }} are late or unknown."
      - alert: BetabucketCapOverflow
        expr: sum by (bandit) (rate(betabucket_cap_overflow_total[15m])) > 0
        for: 15m
        labels: {severity: ticket}
        annotations:
          summary: "{{ $labels.bandit }} has too few eligible arms to keep max_arm_share."
      - alert: BetabucketClockStepped
        expr: abs(betabucket_clock_step_seconds) > 60
        for: 1m
        labels: {severity: page}
        annotations:
          summary: "The clock of {{ $labels.instance }} has stepped. Put it right within ten minutes."
      - alert: BetabucketNearLimit
        expr: max by (bandit, limit) (betabucket_limit_used_ratio) > 0.8
        for: 5m
        labels: {severity: ticket}
        annotations:
          summary: "{{ or $labels.bandit \"The server\" }} has used over 80% of its limit on {{ $labels.limit }}."
      - alert: BetabucketAtLimit
        expr: sum by (bandit) (increase(betabucket_over_limit_total[5m])) > 0
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.bandit }} is full, and learns nothing of new segments or cells."
      - alert: BetabucketLogDropping
        expr: sum by (instance) (increase(betabucket_log_dropped_rows_total[10m])) > 0
        labels: {severity: ticket}
        annotations:
          summary: "{{ $labels.instance }} is dropping rows of its decision log. Check that disk."
      - alert: BetabucketLogNotErased
        expr: betabucket_log_pending_erasures > 0
        for: 30m
        labels: {severity: ticket}
        annotations:
          summary: "The decision log of {{ $labels.instance }} still holds what was deleted."
      - alert: BetabucketMemory
        expr: process_resident_memory_bytes{job="betabucket"} > 3e9
        for: 15m
        labels: {severity: ticket}
        annotations:
          summary: "{{ $labels.instance }} holds over 3 GB. See betabucket_state_bytes."
