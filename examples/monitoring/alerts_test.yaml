# Each alert fires for the sick node, and not for the one that is only close to it.
rule_files: [alerts.yaml]
tests:
  - interval: 30s
    input_series:
      - {series: 'weir_degraded_total{instance="sick", reason="unavailable"}', values: 0+10x20}
      - {series: 'weir_degraded_total{instance="blip", reason="unavailable"}', values: 0x18 50 50}
      - {series: 'weir_degraded_total{instance="blip", reason="stale_quota"}', values: 0+10x20}
      - {series: 'weir_degraded_total{instance="sick", reason="stale_quota"}', values: 0+11x20}
      - {series: 'weir_degraded_total{instance="close", reason="stale_quota"}', values: 0+11x20}
      - {series: 'weir_replication_lag_seconds{instance="sick"}', values: 6x20}
      - {series: 'weir_replication_lag_seconds{instance="close"}', values: 5x20}
      - {series: 'weir_region_lag_seconds{instance="sick", peer_region="slow"}', values: 6x20}
      - {series: 'weir_region_reachable{instance="sick", peer_region="slow"}', values: 1x20}
      - {series: 'weir_region_lag_seconds{instance="sick", peer_region="cut"}', values: 0x20}
      - {series: 'weir_region_reachable{instance="sick", peer_region="cut"}', values: 0x20}
      - {series: 'weir_region_lag_seconds{instance="sick", peer_region="close"}', values: 5x20}
      - {series: 'weir_region_reachable{instance="sick", peer_region="close"}', values: 1x20}
      - {series: 'weir_shed_total{instance="sick"}', values: 0+10x20}
      - {series: 'weir_shed_total{instance="blip"}', values: 0x18 50 50}
      - {series: 'weir_abandoned_total{instance="sick"}', values: 0+11x20}
      - {series: 'weir_decisions_total{instance="sick", policy="a"}', values: 0+1000x20}
      - {series: 'weir_abandoned_total{instance="mute"}', values: 0+1x20}
      - {series: 'weir_abandoned_total{instance="close"}', values: 0+11x20}
      - {series: 'weir_decisions_total{instance="close", policy="a"}', values: 0+1000x20}
      - {series: 'weir_decisions_total{instance="close", policy="b"}', values: 0+200x20}
      - {series: 'weir_abandoned_total{instance="idle"}', values: 0x20}
      - {series: 'weir_ready{instance="sick"}', values: 0x20}
      - {series: 'weir_ready{instance="dead"}', values: 1 stale}
      - {series: 'up{instance="dead"}', values: 1 0x19}
      - {series: 'weir_ready{instance="restarting"}', values: 1x17 stale}
      - {series: 'up{instance="restarting"}', values: 1x17 0x2}
      - {series: 'up{instance="another service"}', values: 0x20}
      - {series: 'weir_envoy_errors_total{instance="sick"}', values: 0x18 1 1}
      - {series: 'weir_envoy_errors_total{instance="mended"}', values: 0 9x19}
      - {series: 'weir_envoy_unknown_domain_total{instance="without rules"}', values: 0+10x20}
      - {series: 'weir_envoy_without_client_total{instance="misspelt"}', values: 0+10x20}
      - {series: 'weir_callers_refused_total{instance="sick", reason="address"}', values: 0+10x20}
      - {series: 'weir_callers_refused_total{instance="blip", reason="address"}', values: 0x18 50 50}
      - {series: 'weir_callers_refused_total{instance="blip", reason="origin"}', values: 0+10x20}
    promql_expr_test:
      - expr: count by (alertname, instance, peer_region) (ALERTS{alertstate="firing", instance!=""})
        eval_time: 10m
        exp_samples:
          - {labels: '{alertname="WeirShardUnavailable", instance="sick"}', value: 1}
          - {labels: '{alertname="WeirReplicationLag", instance="sick"}', value: 1}
          - {labels: '{alertname="WeirRegionLag", instance="sick", peer_region="slow"}', value: 1}
          - {labels: '{alertname="WeirRegionLag", instance="sick", peer_region="cut"}', value: 1}
          - {labels: '{alertname="WeirOverloaded", instance="sick"}', value: 1}
          - {labels: '{alertname="WeirWasOverloaded", instance="sick"}', value: 1}
          - {labels: '{alertname="WeirWasOverloaded", instance="blip"}', value: 1}
          - {labels: '{alertname="WeirCallersGiveUp", instance="sick"}', value: 1}
          - {labels: '{alertname="WeirCallersGiveUp", instance="mute"}', value: 1}
          - {labels: '{alertname="WeirAnswersFromCopies", instance="sick"}', value: 1}
          - {labels: '{alertname="WeirNodeDown", instance="sick"}', value: 1}
          - {labels: '{alertname="WeirNodeDown", instance="dead"}', value: 1}
          - {labels: '{alertname="WeirEnvoyUnchecked", instance="sick"}', value: 1}
          - {labels: '{alertname="WeirEnvoyUnchecked", instance="without rules"}', value: 1}
          - {labels: '{alertname="WeirEnvoyUnchecked", instance="misspelt"}', value: 1}
          - {labels: '{alertname="WeirCallersRefused", instance="sick"}', value: 1}
  - interval: 1m
    input_series:
      - {series: 'weir_anomalies_total{job="spike"}', values: 0+1x65 100+30x4}
      - {series: 'weir_anomalies_total{job="always busy"}', values: 0+30x70}
      - {series: 'weir_anomalies_total{job="a few"}', values: 0x65 1+1x4}
    promql_expr_test:
      - expr: count by (alertname, job) (ALERTS{alertstate="firing"})
        eval_time: 70m
        exp_samples:
          - {labels: '{alertname="WeirAnomalySpike", job="spike"}', value: 1}
  - interval: 1m
    input_series:
      - {series: 'weir_problems{job="sick", kind="link"}', values: 1x10}
      - {series: 'weir_problems{job="sick", kind="no_copy"}', values: 1x10}
      - {series: 'weir_problems{job="sick", kind="zone"}', values: 1x10}
      - {series: 'weir_problems{job="sick", kind="disk"}', values: 1x10}
      - {series: 'weir_problems{job="sick", kind="memory"}', values: 1x10}
      - {series: 'weir_problems{job="sick", kind="lost_state"}', values: 1x10}
      - {series: 'weir_problems{job="sick", kind="alone"}', values: 1x10}
      - {series: 'weir_problems{job="sick", kind="members"}', values: 1x10}
      - {series: 'weir_problems{job="sick", kind="config"}', values: 1x10}
      - {series: 'weir_problems{job="sick", kind="clock"}', values: 1x10}
      - {series: 'weir_problems{job="mended", kind="disk"}', values: 1x5 0x5}
    promql_expr_test:
      - expr: count by (alertname, job, kind, severity) (ALERTS{alertstate="firing"})
        eval_time: 10m
        exp_samples:
          - {labels: '{alertname="WeirProblem", job="sick", kind="link", severity="warning"}', value: 1}
          - {labels: '{alertname="WeirProblem", job="sick", kind="no_copy", severity="warning"}', value: 1}
          - {labels: '{alertname="WeirProblem", job="sick", kind="zone", severity="warning"}', value: 1}
          - {labels: '{alertname="WeirProblem", job="sick", kind="disk", severity="warning"}', value: 1}
          - {labels: '{alertname="WeirProblem", job="sick", kind="memory", severity="critical"}', value: 1}
          - {labels: '{alertname="WeirProblem", job="sick", kind="lost_state", severity="critical"}', value: 1}
          - {labels: '{alertname="WeirProblem", job="sick", kind="alone", severity="critical"}', value: 1}
          - {labels: '{alertname="WeirProblem", job="sick", kind="members", severity="warning"}', value: 1}
          - {labels: '{alertname="WeirProblem", job="sick", kind="config", severity="warning"}', value: 1}
          - {labels: '{alertname="WeirProblem", job="sick", kind="clock", severity="warning"}', value: 1}
  - interval: 1m
    input_series:
      - {series: 'weir_ready{job="two vanish", instance="a"}', values: 1x20}
      - {series: 'weir_ready{job="two vanish", instance="b"}', values: 1x5 stale}
      - {series: 'weir_ready{job="two vanish", instance="c"}', values: 1x5 stale}
      - {series: 'weir_ready{job="all vanish", instance="a"}', values: 1x5 stale}
      - {series: 'weir_ready{job="scaled in by one", instance="a"}', values: 1x20}
      - {series: 'weir_ready{job="scaled in by one", instance="b"}', values: 1x20}
      - {series: 'weir_ready{job="scaled in by one", instance="c"}', values: 1x5 stale}
      - {series: 'weir_ready{job="one unscraped", instance="a"}', values: 1x20}
      - {series: 'weir_ready{job="one unscraped", instance="b"}', values: 1x20}
      - {series: 'weir_members{job="scaled in by one", instance="a", state="alive"}', values: 3x5 2x14}
      - {series: 'weir_members{job="one unscraped", instance="a", state="alive"}', values: 3x20}
    promql_expr_test:
      - expr: count by (alertname, job) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples:
          - {labels: '{alertname="WeirNodesMissing", job="two vanish"}', value: 1}
          - {labels: '{alertname="WeirNodesMissing", job="all vanish"}', value: 1}
          - {labels: '{alertname="WeirNodesMissing", job="one unscraped"}', value: 1}
