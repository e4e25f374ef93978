# Alert rules for delayd: see docs/reference/monitoring.md.
# They expect one scrape job for each namespace, with a name that starts with delayd.
# Every node gives the namespace's gauges, so those are read with max or min, never sum.
groups:
  - name: delayd
    rules:
      - alert: DelaydNoNode
        expr: max by (job) (up{job=~"delayd.*"}) == 0 or absent(up{job=~"delayd.*"})
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: No node answers, so nothing is accepted or delivered. Start one; waiting messages are safe in Redis.

      - alert: DelaydRedisUnreachable
        expr: delayd_redis_up == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} can't reach all of Redis. Run delayd doctor there."

      - alert: DelaydShardsUnowned
        expr: min by (job) (delayd_shards_unowned) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "No node delivers from {{ $value }} of the shards. Run delayd doctor."

      - alert: DelaydMessagesOverdue
        expr: max by (job, topic) (delayd_oldest_overdue_age_seconds{control="none"}) > 60
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "A message of {{ $labels.topic }} is {{ $value | humanizeDuration }} overdue. delayd doctor says why."

      - alert: DelaydRedisWentBack
        expr: time() - max by (job) (delayd_redis_last_rollback_timestamp_seconds > 0) < 3600
        labels: {severity: critical}
        annotations:
          summary: Redis came back with older data. Submit recent messages and cancels again, and run delayd doctor.

      - alert: DelaydRedisReplicaMissing
        expr: max by (job) (delayd_redis_replicas_missing) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Redis has lost {{ $value }} of its replicas, so a second failure can lose messages. Bring them back."

      - alert: DelaydBacklogUnknown
        expr: max by (job) (delayd_count_success) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: No node can count the messages within a scrape, so overdue and dead ones raise no alert. Run delayd doctor.

      - alert: DelaydHeldBackForLong
        expr: max by (job, topic, control) (delayd_oldest_overdue_age_seconds{control=~"paused|limited"}) > 3600
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.topic }} is {{ $labels.control }}, and over an hour behind. Resume it, or raise its limit."

      - alert: DelaydDeliveriesLate
        expr: histogram_quantile(0.99, sum by (job, le) (rate(delayd_lateness_seconds_bucket[5m]))) > 5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Over 1% of deliveries are more than 5 s late. Look for a burst, a rate limit or a slow destination.

      - alert: DelaydAttemptsFailing
        expr: |
          sum by (job, topic) (rate(delayd_attempts_total{outcome!="delivered"}[5m]))
            / sum by (job, topic) (rate(delayd_attempts_total[5m])) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Over 10% of the attempts on {{ $labels.topic }} fail. delayd list shows their errors."

      - alert: DelaydDeadLetters
        expr: max by (job, topic) (delayd_messages{state="dead"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.topic }} has dead letters. See why with delayd dead list, then redrive or purge them."

      - alert: DelaydBrokerDown
        expr: min by (job, cluster, broker) (delayd_broker_up) == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.broker }} of {{ $labels.cluster }} is down for a node, so its order keys wait. Run delayd doctor."

      - alert: DelaydRedisSlow
        expr: histogram_quantile(0.99, sum by (job, le) (rate(delayd_redis_request_duration_seconds_bucket[5m]))) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Over 1% of the requests to Redis take more than 250 ms. Check its CPU, its SLOWLOG and its replicas.

      - alert: DelaydGroupLate
        expr: max by (job, group) (delayd_consumer_late_seconds) > 60
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The delayed group {{ $labels.group }} is behind. delayd group says why."

      - alert: DelaydGatewayNoNameServer
        expr: delayd_gateway_name_server_up == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "No name server answers the gateway on {{ $labels.instance }}, so its clients get no routes. Run delayd doctor there."

      - alert: DelaydGatewayCannotAuthorize
        expr: delayd_gateway_authorizing == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The gateway on {{ $labels.instance }} refuses clients, since it can't check their rights. delayd doctor has the fix."

      - alert: DelaydGatewayFailing
        expr: |
          sum by (job) (rate(delayd_gateway_requests_total{outcome=~"unavailable|overloaded|quota"}[5m]))
            / sum by (job) (rate(delayd_gateway_requests_total[5m])) > 0.01
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Over 1% of the gateway's delayed sends and recalls are told to try again. Check Redis and the quotas with delayd doctor.

      - alert: DelaydGatewayRefusing
        expr: sum by (job, outcome) (rate(delayd_gateway_requests_total{outcome=~"invalid|conflict|denied"}[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The gateway keeps refusing requests as {{ $labels.outcome }}. delayd doctor shows the last reason."

      - alert: DelaydGatewayRefusingConnections
        expr: sum by (job, reason) (rate(delayd_gateway_refused_connections_total{reason=~"limit|tls|no_broker|broker"}[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The gateway keeps refusing connections, for the reason {{ $labels.reason }}. Its log names the clients."

      - alert: DelaydGatewayNearlyFull
        expr: delayd_gateway_connections / delayd_gateway_max_connections >= 0.8
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "The gateway on {{ $labels.instance }} is at {{ $value | humanizePercentage }} of its connections. Add a node."

      - alert: DelaydGatewayPortTaken
        expr: delayd_gateway_misplaced_ports > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The gateway on {{ $labels.instance }} can't open a broker's usual port. delayd doctor names it."

      # Nothing tells a producer of a reject, so even one raises this alert.
      - alert: DelaydRelayRejects
        expr: sum by (job, outcome) (increase(delayd_relay_messages_total{outcome=~"invalid|conflict|quota|too_late|overtaken|outdated|not_found"}[1h])) > 0
        labels: {severity: warning}
        annotations:
          summary: "The relay has rejected messages as {{ $labels.outcome }}. delayd doctor shows the last reason, and where they are kept."

      - alert: DelaydRelayStuck
        expr: min by (job) (delayd_relay_up) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The relay can't read its inbox or apply it, so submits and cancels wait there. delayd doctor says why.

      - alert: DelaydRelayBehind
        expr: max by (job) (delayd_relay_lag_seconds) > 30
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "The relay is {{ $value | humanizeDuration }} behind, so its topics' messages are late, or their cancels are. Run delayd doctor."
