# For `promtool test rules`. Each alert has a case in which it fires, and times when it must not.
rule_files: [alerts.yml]
tests:
  - name: a is gone and b never loads, while c only restarts
    interval: 1m
    input_series:
      - series: up{job="betabucket", instance="a"}
        values: 1 0x10
      - series: up{job="betabucket", instance="b"}
        values: 1x11
      - series: up{job="betabucket", instance="c"}
        values: 1 0 0 1x8
      - series: up{job="other", instance="d"}
        values: 0x11
      - series: betabucket_ready{job="betabucket", instance="b"}
        values: 0x11
    alert_rule_test:
      - {eval_time: 4m, alertname: BetabucketDown, exp_alerts: []}
      - eval_time: 7m
        alertname: BetabucketDown
        exp_alerts:
          - exp_labels: {severity: page, job: betabucket, instance: a}
            exp_annotations:
              summary: a is not serving.
          - exp_labels: {severity: page, job: betabucket, instance: b}
            exp_annotations:
              summary: b is not serving.

  - name: the last server leaves service discovery
    interval: 1m
    input_series:
      - series: up{job="betabucket", instance="a"}
        values: 1x9 stale
    alert_rule_test:
      - {eval_time: 9m, alertname: BetabucketMissing, exp_alerts: []}
      - {eval_time: 12m, alertname: BetabucketMissing, exp_alerts: []}
      - eval_time: 16m
        alertname: BetabucketMissing
        exp_alerts:
          - exp_labels: {severity: page, job: betabucket}
            exp_annotations:
              summary: Prometheus knows of no betabucket server.

  - name: the store is down for a moment, and later for good
    interval: 1m
    input_series:
      - series: betabucket_store_up{instance="a"}
        values: 1 0 1 1 0x5
    alert_rule_test:
      - {eval_time: 1m, alertname: BetabucketStoreDown, exp_alerts: []}
      - {eval_time: 3m, alertname: BetabucketStoreDown, exp_alerts: []}
      - eval_time: 6m
        alertname: BetabucketStoreDown
        exp_alerts:
          - exp_labels: {severity: page, instance: a}
            exp_annotations:
              summary: a cannot write. It selects, and learns nothing.

  - name: a bandit becomes unreadable
    interval: 1m
    input_series:
      - series: betabucket_unreadable_bandits{instance="a"}
        values: 0 0 1
    alert_rule_test:
      - {eval_time: 1m, alertname: BetabucketUnreadableBandit, exp_alerts: []}
      - eval_time: 2m
        alertname: BetabucketUnreadableBandit
        exp_alerts:
          - exp_labels: {severity: page, instance: a}
            exp_annotations:
              summary: a has stopped serving a bandit. Its log says which, and why.

  - name: the store comes back empty
    interval: 1m
    input_series:
      - series: betabucket_lost_bandits{instance="a"}
        values: 0 0 2
    alert_rule_test:
      - {eval_time: 1m, alertname: BetabucketStoreLostData, exp_alerts: []}
      - eval_time: 2m
        alertname: BetabucketStoreLostData
        exp_alerts:
          - exp_labels: {severity: page, instance: a}
            exp_annotations:
              summary: "a holds the last copy of a bandit. Do not restart it: back up, then restore."

  - name: a falls behind, while b is still loading
    interval: 1m
    input_series:
      - series: betabucket_journal_lag_seconds{instance="a"}
        values: 0.1x4 60+60x5
      - series: betabucket_journal_lag_seconds{instance="b"}
        values: 60+60x10
      - series: betabucket_ready{instance="a"}
        values: 1x10
      - series: betabucket_ready{instance="b"}
        values: 0x10
    alert_rule_test:
      - {eval_time: 4m, alertname: BetabucketReplicaBehind, exp_alerts: []}
      - eval_time: 8m
        alertname: BetabucketReplicaBehind
        exp_alerts:
          - exp_labels: {severity: ticket, instance: a}
            exp_annotations:
              summary: a is selecting from old evidence.

  - name: a begins to shed one call in ten, while b sheds one in a thousand
    interval: 1m
    input_series:
      - series: betabucket_calls_total{instance="a", method="Select", code="OK"}
        values: 0+900x20
      - series: betabucket_calls_total{instance="a", method="Select", code="RESOURCE_EXHAUSTED"}
        values: 0x9 100+100x10
      - series: betabucket_calls_total{instance="b", method="Select", code="OK"}
        values: 0+1000x20
      - series: betabucket_calls_total{instance="b", method="Select", code="RESOURCE_EXHAUSTED"}
        values: 0+1x20
    alert_rule_test:
      - {eval_time: 9m, alertname: BetabucketShedding, exp_alerts: []}
      - eval_time: 18m
        alertname: BetabucketShedding
        exp_alerts:
          - exp_labels: {severity: page, instance: a}
            exp_annotations:
              summary: a is overloaded, or its callers are past a limit.

  - name: a has one burst of failures, and b had its own before it was first scraped
    interval: 1m
    input_series:
      - series: betabucket_calls_total{instance="a", method="Select", code="INTERNAL"}
        values: 0x9 3x10
      - series: betabucket_calls_total{instance="b", method="Select", code="DATA_LOSS"}
        values: _x10 3x10
      - series: betabucket_calls_total{instance="c", method="Select", code="INTERNAL"}
        values: 0x20
      - series: betabucket_calls_total{instance="c", method="Select", code="NOT_FOUND"}
        values: 0+5x20
    alert_rule_test:
      - {eval_time: 9m, alertname: BetabucketFailing, exp_alerts: []}
      - {eval_time: 18m, alertname: BetabucketFailing, exp_alerts: []}
      - eval_time: 11m
        alertname: BetabucketFailing
        exp_alerts:
          - exp_labels: {severity: page, instance: a}
            exp_annotations:
              summary: Calls fail inside a. Read its log.
          - exp_labels: {severity: page, instance: b}
            exp_annotations:
              summary: Calls fail inside b. Read its log.

  - name: the selects of a turn slow, while only the analyses of b are
    interval: 1m
    input_series:
      - series: betabucket_call_seconds_bucket{instance="a", method="Select", le="0.05"}
        values: 0+100x15 1590+90x15
      - series: betabucket_call_seconds_bucket{instance="a", method="Select", le="0.1"}
        values: 0+100x31
      - series: betabucket_call_seconds_bucket{instance="a", method="Select", le="+Inf"}
        values: 0+100x31
      - series: betabucket_call_seconds_bucket{instance="b", method="Analyze", le="0.05"}
        values: 0x31
      - series: betabucket_call_seconds_bucket{instance="b", method="Analyze", le="0.1"}
        values: 0+100x31
      - series: betabucket_call_seconds_bucket{instance="b", method="Analyze", le="+Inf"}
        values: 0+100x31
    alert_rule_test:
      - {eval_time: 15m, alertname: BetabucketSlowSelects, exp_alerts: []}
      - eval_time: 30m
        alertname: BetabucketSlowSelects
        exp_alerts:
          - exp_labels: {severity: ticket, instance: a}
            exp_annotations:
              summary: One select in a hundred takes over 50 ms on a.

  - name: the rewards of feed stop, while those of shop go on and idle has no traffic
    interval: 1m
    input_series:
      - series: betabucket_decisions_total{bandit="feed", instance="a"}
        values: 0+1000x70
      - series: betabucket_decisions_total{bandit="shop", instance="a"}
        values: 0+1000x70
      - series: betabucket_decisions_total{bandit="idle", instance="a"}
        values: 0+1x70
      - series: betabucket_updates_total{bandit="feed", instance="a", status="APPLIED"}
        values: 0+10x20 200x50
      - series: betabucket_updates_total{bandit="shop", instance="a", status="APPLIED"}
        values: 0+10x70
      - series: betabucket_updates_total{bandit="idle", instance="a", status="APPLIED"}
        values: 0x70
    alert_rule_test:
      - {eval_time: 40m, alertname: BetabucketNoUpdates, exp_alerts: []}
      - eval_time: 65m
        alertname: BetabucketNoUpdates
        exp_alerts:
          - exp_labels: {severity: page, bandit: feed}
            exp_annotations:
              summary: feed serves, and hears no rewards. Check what sends them.

  - name: a fifth of the updates of feed turn late, and 3% of those of shop are
    interval: 1m
    input_series:
      - series: betabucket_updates_total{bandit="feed", instance="a", status="APPLIED"}
        values: 0+80x50
      - series: betabucket_updates_total{bandit="feed", instance="a", status="LATE"}
        values: 0x19 20+20x30
      - series: betabucket_updates_total{bandit="shop", instance="a", status="APPLIED"}
        values: 0+97x50
      - series: betabucket_updates_total{bandit="shop", instance="a", status="UNKNOWN"}
        values: 0+3x50
      - series: betabucket_updates_total{bandit="shop", instance="b", status="APPLIED"}
        values: 0+97x50
      - series: betabucket_updates_total{bandit="shop", instance="b", status="UNKNOWN"}
        values: 0+3x50
    alert_rule_test:
      - {eval_time: 19m, alertname: BetabucketUpdatesNotLearned, exp_alerts: []}
      - eval_time: 45m
        alertname: BetabucketUpdatesNotLearned
        exp_alerts:
          - exp_labels: {severity: ticket, bandit: feed}
            exp_annotations:
              summary: Over 5% of the updates of feed are late or unknown.

  - name: feed begins to pass its cap
    interval: 1m
    input_series:
      - series: betabucket_cap_overflow_total{bandit="feed", instance="a"}
        values: 0x19 5+5x20
    alert_rule_test:
      - {eval_time: 19m, alertname: BetabucketCapOverflow, exp_alerts: []}
      - {eval_time: 25m, alertname: BetabucketCapOverflow, exp_alerts: []}
      - eval_time: 38m
        alertname: BetabucketCapOverflow
        exp_alerts:
          - exp_labels: {severity: ticket, bandit: feed}
            exp_annotations:
              summary: feed has too few eligible arms to keep max_arm_share.

  - name: a grows, while another program is larger still
    interval: 1m
    input_series:
      - series: process_resident_memory_bytes{job="betabucket", instance="a"}
        values: 1000000000x19 4000000000x20
      - series: process_resident_memory_bytes{job="other", instance="b"}
        values: 9000000000x40
    alert_rule_test:
      - {eval_time: 19m, alertname: BetabucketMemory, exp_alerts: []}
      - {eval_time: 25m, alertname: BetabucketMemory, exp_alerts: []}
      - eval_time: 38m
        alertname: BetabucketMemory
        exp_alerts:
          - exp_labels: {severity: ticket, job: betabucket, instance: a}
            exp_annotations:
              summary: a holds over 3 GB. See betabucket_state_bytes.

  - name: the clock jumps for a moment, and later stays a year ahead
    interval: 1m
    input_series:
      - series: betabucket_clock_step_seconds{instance="a"}
        values: 0 31536000 0 0 31536000x5
    alert_rule_test:
      - {eval_time: 1m, alertname: BetabucketClockStepped, exp_alerts: []}
      - eval_time: 5m
        alertname: BetabucketClockStepped
        exp_alerts:
          - exp_labels: {severity: page, instance: a}
            exp_annotations:
              summary: The clock of a has stepped. Put it right within ten minutes.

  - name: a bandit fills up
    interval: 1m
    input_series:
      - series: betabucket_limit_used_ratio{instance="a", bandit="feed", limit="cells"}
        values: 0.5+0.05x10 1x10
      - series: betabucket_over_limit_total{instance="a", bandit="feed"}
        values: 0x14 3x5
    alert_rule_test:
      - {eval_time: 6m, alertname: BetabucketNearLimit, exp_alerts: []}
      - eval_time: 13m
        alertname: BetabucketNearLimit
        exp_alerts:
          - exp_labels: {severity: ticket, bandit: feed, limit: cells}
            exp_annotations:
              summary: feed has used over 80% of its limit on cells.
      - {eval_time: 13m, alertname: BetabucketAtLimit, exp_alerts: []}
      - eval_time: 16m
        alertname: BetabucketAtLimit
        exp_alerts:
          - exp_labels: {severity: page, bandit: feed}
            exp_annotations:
              summary: feed is full, and learns nothing of new segments or cells.

  - name: the disk of the decision log fills up
    interval: 1m
    input_series:
      - series: betabucket_log_dropped_rows_total{instance="a"}
        values: 0x5 100+100x40
      - series: betabucket_log_pending_erasures{instance="a"}
        values: 0x5 1x40
    alert_rule_test:
      - {eval_time: 4m, alertname: BetabucketLogDropping, exp_alerts: []}
      - eval_time: 8m
        alertname: BetabucketLogDropping
        exp_alerts:
          - exp_labels: {severity: ticket, instance: a}
            exp_annotations:
              summary: a is dropping rows of its decision log. Check that disk.
      - {eval_time: 20m, alertname: BetabucketLogNotErased, exp_alerts: []}
      - eval_time: 40m
        alertname: BetabucketLogNotErased
        exp_alerts:
          - exp_labels: {severity: ticket, instance: a}
            exp_annotations:
              summary: The decision log of a still holds what was deleted.
