# Alert rules for Prometheus. They expect one job for each cluster.
#   promtool test rules examples/monitoring/alerts_test.yaml
groups:
  - name: weir
    rules:
      # One alert for each kind of problem.
      - alert: WeirProblem
        expr: max by (job, kind) (weir_problems) > 0
        for: 1m
        labels:
          severity: '{{ if match "lost_state|alone|memory" $labels.kind }}critical{{ else }}warning{{ end }}'
        annotations:
          summary: "The cluster has a problem of the kind {{ $labels.kind }}: run weir status"
          runbook_url: https://github.com/weir-limiter/weir/blob/main/docs/runbook.md#{{ $labels.kind }}
      # A deleted pod is no target, so it has no "up" that could be 0.
      - alert: WeirNodesMissing
        expr: |
          max by (job) (weir_members{state="alive"}) > count by (job) (weir_ready)
          or
          (
            max_over_time(count by (job) (weir_ready)[1h:1m])
            unless
            2 * count by (job) (weir_ready) > max_over_time(count by (job) (weir_ready)[1h:1m])
          )
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Prometheus scrapes fewer nodes than the cluster has, or at most half as many as in the last hour"
          runbook_url: https://github.com/weir-limiter/weir/blob/main/docs/runbook.md#nodes-missing
      - alert: WeirNodeDown
        expr: weir_ready == 0 or (last_over_time(weir_ready[1h]) and on (job, instance) up == 0)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is down or not ready"
          runbook_url: https://github.com/weir-limiter/weir/blob/main/docs/runbook.md#node-down
      - alert: WeirShardUnavailable
        expr: rate(weir_degraded_total{reason="unavailable"}[1m]) > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} answers by on_failure, so some limits are not enforced"
          runbook_url: https://github.com/weir-limiter/weir/blob/main/docs/runbook.md#shard-unavailable
      - alert: WeirAnomalySpike
        expr: |
          sum by (job) (increase(weir_anomalies_total[5m])) > 10
          and
          sum by (job) (rate(weir_anomalies_total[5m])) > 5 * sum by (job) (rate(weir_anomalies_total[1h] offset 5m))
        labels: {severity: warning}
        annotations:
          summary: "Far more clients than usual look anomalous"
          runbook_url: https://github.com/weir-limiter/weir/blob/main/docs/runbook.md#anomaly-spike
      - alert: WeirReplicationLag
        expr: weir_replication_lag_seconds > 5
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "The copies of {{ $labels.instance }} are {{ $value | humanizeDuration }} behind"
          runbook_url: https://github.com/weir-limiter/weir/blob/main/docs/runbook.md#replication-lag
      - alert: WeirRegionLag
        expr: weir_region_lag_seconds > 5 or weir_region_reachable == 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is out of step with the region {{ $labels.peer_region }}"
          runbook_url: https://github.com/weir-limiter/weir/blob/main/docs/runbook.md#region-lag
      - alert: WeirOverloaded
        expr: rate(weir_shed_total[1m]) > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} sheds or refuses checks"
          runbook_url: https://github.com/weir-limiter/weir/blob/main/docs/runbook.md#overloaded
      - alert: WeirWasOverloaded
        expr: increase(weir_shed_total[5m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has shed or refused checks, which may have passed uncounted"
          runbook_url: https://github.com/weir-limiter/weir/blob/main/docs/runbook.md#overloaded
      - alert: WeirCallersGiveUp
        expr: |
          rate(weir_abandoned_total[1m]) > 0
          unless
          100 * rate(weir_abandoned_total[1m]) < sum without (policy, reason, allowed) (rate(weir_decisions_total[1m]))
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} misses the deadline of one check in a hundred, or more"
          runbook_url: https://github.com/weir-limiter/weir/blob/main/docs/runbook.md#callers-give-up
      - alert: WeirAnswersFromCopies
        expr: |
          100 * sum without (reason) (rate(weir_degraded_total{reason="stale_quota"}[1m]))
          > sum without (policy, reason, allowed) (rate(weir_decisions_total[1m]))
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} answers over one check in a hundred from a copy, which may admit too much"
          runbook_url: https://github.com/weir-limiter/weir/blob/main/docs/runbook.md#answers-from-copies
      - alert: WeirEnvoyUnchecked
        expr: |
          increase(weir_envoy_errors_total[5m]) > 0
          or increase(weir_envoy_unknown_domain_total[5m]) > 0
          or increase(weir_envoy_without_client_total[5m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} fails Envoy's calls, or finds no domain or client in them, so requests pass uncounted"
          runbook_url: https://github.com/weir-limiter/weir/blob/main/docs/runbook.md#envoy-unchecked
      - alert: WeirCallersRefused
        expr: rate(weir_callers_refused_total{reason="address"}[1m]) > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} refuses callers outside --allow-from, which may be gateways"
          runbook_url: https://github.com/weir-limiter/weir/blob/main/docs/runbook.md#callers-refused
