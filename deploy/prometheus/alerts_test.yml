# Run with: promtool test rules deploy/prometheus/alerts_test.yml
rule_files: [alerts.yml]

tests:
  - name: a healthy cluster, with a node down, a takeover, a short burst and a fresh pause, raises nothing
    interval: 1m
    input_series:
      - {series: 'up{job="delayd", instance="a"}', values: 1x30}
      - {series: 'up{job="delayd", instance="b"}', values: 0+0x30}
      - {series: 'up{job="other", instance="c"}', values: 0+0x30}
      - {series: 'delayd_redis_up{job="delayd", instance="a"}', values: 1x30}
      - {series: 'delayd_redis_replicas_missing{job="delayd", instance="a"}', values: 0+0x9 1 1 0+0x18}
      - {series: 'delayd_redis_last_rollback_timestamp_seconds{job="delayd", instance="a"}', values: 0+0x30}
      - {series: 'delayd_count_success{job="delayd", instance="a"}', values: 1x9 0 0 1x18}
      - {series: 'delayd_shards_unowned{job="delayd", instance="a"}', values: 0+0x19 8 0+0x9}
      - {series: 'delayd_oldest_overdue_age_seconds{job="delayd", topic="orders", control="none"}', values: 0+0x18 90 150 0+0x9}
      - {series: 'delayd_oldest_overdue_age_seconds{job="delayd", topic="mail", control="paused"}', values: 0+60x30}
      - {series: 'delayd_lateness_seconds_bucket{job="delayd", le="5"}', values: 0+995x30}
      - {series: 'delayd_lateness_seconds_bucket{job="delayd", le="10"}', values: 0+1000x30}
      - {series: 'delayd_lateness_seconds_bucket{job="delayd", le="+Inf"}', values: 0+1000x30}
      - {series: 'delayd_attempts_total{job="delayd", topic="orders", outcome="delivered"}', values: 0+95x30}
      - {series: 'delayd_attempts_total{job="delayd", topic="orders", outcome="failed"}', values: 0+5x30}
      - {series: 'delayd_attempts_total{job="delayd", topic="idle", outcome="failed"}', values: 0+0x30}
      - {series: 'delayd_messages{job="delayd", topic="orders", state="scheduled"}', values: 5000x30}
      - {series: 'delayd_messages{job="delayd", topic="orders", state="dead"}', values: 0+0x30}
      - {series: 'delayd_broker_up{job="delayd", cluster="hz", broker="a"}', values: 1x30}
      - {series: 'delayd_redis_request_duration_seconds_bucket{job="delayd", le="0.25"}', values: 0+100x30}
      - {series: 'delayd_redis_request_duration_seconds_bucket{job="delayd", le="+Inf"}', values: 0+100x30}
      - {series: 'delayd_consumer_late_seconds{job="delayd", group="audit"}', values: 1x30}
      - {series: 'delayd_gateway_requests_total{job="delayd", outcome="parked"}', values: 0+1000x30}
      - {series: 'delayd_gateway_requests_total{job="delayd", outcome="too_late"}', values: 0+500x30}
      - {series: 'delayd_gateway_requests_total{job="delayd", outcome="invalid"}', values: 0+0x9 1x20}
      - {series: 'delayd_gateway_requests_total{job="delayd", outcome="unavailable"}', values: 0+0x9 5x20}
      - {series: 'delayd_gateway_name_server_up{job="delayd", instance="a"}', values: 1x9 0 1x19}
      - {series: 'delayd_gateway_authorizing{job="delayd", instance="a"}', values: 1x30}
      - {series: 'delayd_gateway_misplaced_ports{job="delayd", instance="a"}', values: 0+0x30}
      - {series: 'delayd_gateway_connections{job="delayd", instance="a"}', values: 700x30}
      - {series: 'delayd_gateway_max_connections{job="delayd", instance="a"}', values: 1000x30}
      - {series: 'delayd_gateway_refused_connections_total{job="delayd", instance="a", reason="bad_frame"}', values: 0+1x30}
      - {series: 'delayd_relay_messages_total{job="delayd", outcome="scheduled"}', values: 0+100x30}
      - {series: 'delayd_relay_messages_total{job="delayd", outcome="invalid"}', values: 3x30}
      - {series: 'delayd_relay_lag_seconds{job="delayd", instance="a"}', values: 0.4x9 50 0.4x19}
      - {series: 'delayd_relay_up{job="delayd", instance="a"}', values: 1x9 0 1x19}
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertstate="firing"}[30m])
        eval_time: 30m
        exp_samples: []

  - name: each fault raises its alert
    interval: 1m
    input_series:
      - {series: 'up{job="delayd-eu", instance="a"}', values: 0+0x30}
      - {series: 'delayd_redis_up{job="delayd", instance="b"}', values: 0+0x30}
      - {series: 'delayd_redis_replicas_missing{job="delayd", instance="a"}', values: 1x30}
      - {series: 'delayd_redis_last_rollback_timestamp_seconds{job="delayd", instance="a"}', values: 0+0x9 600x20}
      - {series: 'delayd_count_success{job="delayd", instance="a"}', values: 0+0x30}
      - {series: 'delayd_shards_unowned{job="delayd", instance="a"}', values: 3x30}
      - {series: 'delayd_oldest_overdue_age_seconds{job="delayd", instance="a", topic="orders", control="none"}', values: 0+60x30}
      - {series: 'delayd_oldest_overdue_age_seconds{job="delayd", instance="c", topic="orders", control="none"}', values: 0+60x30}
      - {series: 'delayd_oldest_overdue_age_seconds{job="delayd", topic="mail", control="limited"}', values: 3600+60x30}
      - {series: 'delayd_lateness_seconds_bucket{job="delayd", le="5"}', values: 0+98x30}
      - {series: 'delayd_lateness_seconds_bucket{job="delayd", le="10"}', values: 0+100x30}
      - {series: 'delayd_lateness_seconds_bucket{job="delayd", le="+Inf"}', values: 0+100x30}
      - {series: 'delayd_attempts_total{job="delayd", topic="orders", outcome="delivered"}', values: 0+80x30}
      - {series: 'delayd_attempts_total{job="delayd", topic="orders", outcome="unavailable"}', values: 0+20x30}
      - {series: 'delayd_messages{job="delayd", topic="orders", state="dead"}', values: 1x30}
      - {series: 'delayd_broker_up{job="delayd", instance="a", cluster="hz", broker="a"}', values: 1x30}
      - {series: 'delayd_broker_up{job="delayd", instance="c", cluster="hz", broker="a"}', values: 0+0x30}
      - {series: 'delayd_redis_request_duration_seconds_bucket{job="delayd", le="0.25"}', values: 0+90x30}
      - {series: 'delayd_redis_request_duration_seconds_bucket{job="delayd", le="0.5"}', values: 0+100x30}
      - {series: 'delayd_redis_request_duration_seconds_bucket{job="delayd", le="+Inf"}', values: 0+100x30}
      - {series: 'delayd_consumer_late_seconds{job="delayd", group="audit"}', values: 90x30}
      - {series: 'delayd_gateway_requests_total{job="delayd", outcome="parked"}', values: 0+900x30}
      - {series: 'delayd_gateway_requests_total{job="delayd", outcome="denied"}', values: 0+1x30}
      - {series: 'delayd_gateway_requests_total{job="delayd", outcome="unavailable"}', values: 0+20x30}
      - {series: 'delayd_gateway_name_server_up{job="delayd", instance="a"}', values: 0+0x30}
      - {series: 'delayd_gateway_authorizing{job="delayd", instance="a"}', values: 0+0x30}
      - {series: 'delayd_gateway_misplaced_ports{job="delayd", instance="a"}', values: 1x30}
      - {series: 'delayd_gateway_connections{job="delayd", instance="a"}', values: 900x30}
      - {series: 'delayd_gateway_max_connections{job="delayd", instance="a"}', values: 1000x30}
      - {series: 'delayd_gateway_refused_connections_total{job="delayd", instance="a", reason="tls"}', values: 0+1x30}
      - {series: 'delayd_relay_messages_total{job="delayd", outcome="invalid"}', values: 0+0x9 1x20}
      - {series: 'delayd_relay_lag_seconds{job="delayd", instance="a"}', values: 0+60x30}
      - {series: 'delayd_relay_up{job="delayd", instance="a"}', values: 0+0x30}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="DelaydNoNode"}', value: 1}
          - {labels: '{alertname="DelaydRedisUnreachable"}', value: 1}
          - {labels: '{alertname="DelaydShardsUnowned"}', value: 1}
          - {labels: '{alertname="DelaydMessagesOverdue"}', value: 1}
          - {labels: '{alertname="DelaydBacklogUnknown"}', value: 1}
          - {labels: '{alertname="DelaydHeldBackForLong"}', value: 1}
          - {labels: '{alertname="DelaydDeliveriesLate"}', value: 1}
          - {labels: '{alertname="DelaydAttemptsFailing"}', value: 1}
          - {labels: '{alertname="DelaydDeadLetters"}', value: 1}
          - {labels: '{alertname="DelaydBrokerDown"}', value: 1}
          - {labels: '{alertname="DelaydRedisSlow"}', value: 1}
          - {labels: '{alertname="DelaydRedisWentBack"}', value: 1}
          - {labels: '{alertname="DelaydRedisReplicaMissing"}', value: 1}
          - {labels: '{alertname="DelaydGroupLate"}', value: 1}
          - {labels: '{alertname="DelaydGatewayNoNameServer"}', value: 1}
          - {labels: '{alertname="DelaydGatewayCannotAuthorize"}', value: 1}
          - {labels: '{alertname="DelaydGatewayFailing"}', value: 1}
          - {labels: '{alertname="DelaydGatewayRefusing"}', value: 1}
          - {labels: '{alertname="DelaydGatewayRefusingConnections"}', value: 1}
          - {labels: '{alertname="DelaydGatewayNearlyFull"}', value: 1}
          - {labels: '{alertname="DelaydGatewayPortTaken"}', value: 1}
          - {labels: '{alertname="DelaydRelayRejects"}', value: 1}
          - {labels: '{alertname="DelaydRelayStuck"}', value: 1}
          - {labels: '{alertname="DelaydRelayBehind"}', value: 1}
    alert_rule_test:
      - alertname: DelaydMessagesOverdue
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical, job: delayd, topic: orders}
            exp_annotations: {summary: A message of orders is 5m 0s overdue. delayd doctor says why.}

  - name: service discovery that has lost the last node raises an alert
    interval: 1m
    input_series:
      - {series: 'up{job="delayd", instance="a"}', values: 1x5 stale}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 8m
        exp_samples:
          - {labels: '{alertname="DelaydNoNode"}', value: 1}
