# Prometheus rules for a controller that is scraped as job "tradewind", with `honor_labels: true`.
# docs/monitoring.md says what to do for each. A gauge is read over two minutes, so that a failover resolves no alert.
groups:
  - name: tradewind-controller
    rules:
      - alert: TradewindNoLeader
        expr: absent(tradewind_leader{job="tradewind"} == 1)
        for: 2m
        labels: {severity: critical, job: tradewind}
        annotations:
          summary: No replica of the controller is scheduling, or none can be scraped.

      - alert: TradewindLeaderUnstable
        # Not from a counter, which a replica that keeps restarting would begin again each time.
        expr: |
          changes(max by (job) (
            tradewind_leader_since_timestamp_seconds{job="tradewind"} and tradewind_leader{job="tradewind"} == 1
          )[30m:30s]) > 3
        labels: {severity: warning}
        annotations:
          summary: The lead has been lost and taken more than three times in half an hour.

      - alert: TradewindErrorsLogged
        # `increase` misses what was logged before a replica's first scrape.
        expr: |
          sum by (job) (
            increase(tradewind_log_messages_total{job="tradewind", level="error"}[15m]) > 0
            or tradewind_log_messages_total{job="tradewind", level="error"} > 0
              and on (job, instance) time() - process_start_time_seconds{job="tradewind"} < 900
          )
        labels: {severity: warning}
        annotations:
          summary: The controller has logged an error in the last 15 minutes.

      - alert: TradewindDatabaseNearlyFull
        # The volume also holds the WAL, which Postgres keeps to about 1 GiB by default.
        expr: |
          max by (job) (max_over_time(tradewind_database_size_bytes{job="tradewind"}[2m])) + 2^30
          > 0.85 * max by (job) (max_over_time(tradewind_database_capacity_bytes{job="tradewind"}[2m]))
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The database and its WAL fill over 85% of their volume. When it is full, nothing is scheduled.

      - alert: TradewindSchedulingLate
        expr: |
          histogram_quantile(0.9,
            sum by (job, namespace, le) (rate(tradewind_scheduling_lag_seconds_bucket{job="tradewind"}[15m]))
          ) > 30
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Over a tenth of the scheduled runs in {{ $labels.namespace }} are created more than 30 seconds late.

      - alert: TradewindTasksNotStarting
        expr: |
          time() - min by (job, namespace) (
            last_over_time(tradewind_task_oldest_queued_timestamp_seconds{job="tradewind"}[2m])
          ) > 300
        for: 2m # or one that started in time would fire it, by its last sample
        labels: {severity: warning}
        annotations:
          summary: A task in {{ $labels.namespace }} was launched over 5 minutes ago and has not started.

      - alert: TradewindParallelismExhausted
        expr: |
          max by (job) (max_over_time(tradewind_parallelism_used{job="tradewind"}[2m]))
          >= max by (job) (max_over_time(tradewind_parallelism{job="tradewind"}[2m]))
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: The controller has been at its limit of task Pods for half an hour.

      - alert: TradewindHistoryGap
        expr: max by (job, namespace) (max_over_time(tradewind_dags_with_history_gap{job="tradewind"}[2m])) > 0
        labels: {severity: warning}
        annotations:
          summary: The database lacks runs that DAGs in {{ $labels.namespace }} have had.

      - alert: TradewindNotificationsStuck
        expr: |
          time() - min by (job, namespace, channel) (
            last_over_time(tradewind_notification_oldest_timestamp_seconds{job="tradewind"}[2m])
          ) > 900
        labels: {severity: warning}
        annotations:
          summary: A notification by {{ $labels.channel }} from {{ $labels.namespace }} has waited for over 15 minutes.

  - name: tradewind-dags
    rules:
      - alert: TradewindSLAMissed
        expr: |
          time() - max by (job, namespace, dag_id) (
            max_over_time(tradewind_dag_trouble_timestamp_seconds{job="tradewind", trouble="sla_missed"}[1h])
          ) < 3600
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.dag_id }} has missed an SLA in the last hour."

      - alert: TradewindRunFailed
        expr: |
          time() - max by (job, namespace, dag_id) (
            max_over_time(tradewind_dag_trouble_timestamp_seconds{job="tradewind", trouble="run_failed"}[1h])
          ) < 3600
        labels: {severity: warning}
        annotations:
          summary: A run of {{ $labels.namespace }}/{{ $labels.dag_id }} has failed in the last hour.

      - alert: TradewindTimedOut
        expr: |
          time() - max by (job, namespace, dag_id) (
            max_over_time(tradewind_dag_trouble_timestamp_seconds{job="tradewind", trouble="timed_out"}[1h])
          ) < 3600
        labels: {severity: info}
        annotations:
          summary: A run or task of {{ $labels.namespace }}/{{ $labels.dag_id }} has timed out in the last hour.

      - alert: TradewindNotificationLost
        # A Dataset's notification belongs to no DAG, so only the counter shows it.
        expr: |
          time() - max by (job, namespace) (
            max_over_time(tradewind_dag_trouble_timestamp_seconds{job="tradewind", trouble="undeliverable"}[1h])
          ) < 3600
          or sum by (job, namespace) (
            increase(tradewind_notifications_total{job="tradewind", outcome="failed", channel!="event"}[1h])
          ) > 0
        labels: {severity: warning}
        annotations:
          summary: A mail or webhook from {{ $labels.namespace }} has been given up in the last hour.

      - alert: TradewindDatasetStale
        expr: max by (job, namespace, dataset) (max_over_time(tradewind_dataset_stale{job="tradewind"}[2m])) == 1
        labels: {severity: warning}
        annotations:
          summary: The Dataset {{ $labels.namespace }}/{{ $labels.dataset }} is past its freshness.

      - alert: TradewindInvalidResources
        expr: max by (job, namespace, kind) (max_over_time(tradewind_invalid_resources{job="tradewind"}[2m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A {{ $labels.kind }} in {{ $labels.namespace }} has been invalid for 10 minutes.

      - alert: TradewindWorkersCannotStart
        expr: max by (job, namespace, pool) (max_over_time(tradewind_worker_pool_failing{job="tradewind"}[2m])) == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The WorkerPool {{ $labels.namespace }}/{{ $labels.pool }} does not exist or cannot start workers.

      - alert: TradewindPoolHasNoSlots
        expr: |
          max by (job, namespace, pool) (max_over_time(tradewind_pool_tasks_waiting{job="tradewind"}[2m])) > 0
          and max by (job, namespace, pool) (max_over_time(tradewind_pool_slots{job="tradewind"}[2m])) == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Tasks wait for the pool {{ $labels.namespace }}/{{ $labels.pool }}, which is empty or does not exist.
