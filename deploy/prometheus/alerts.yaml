# Example alerts, for a scrape job named "headland". Gauges that count rows are
# the same on every replica, so they are taken with max; counters are summed.
groups:
  - name: headland
    rules:
      - alert: HeadlandDown
        expr: up{job="headland"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer. Jobs under way go on, and report when it is back."
      - alert: HeadlandDatabaseDown
        expr: headland_database_up == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot reach its database. Its log has the cause."
      - alert: HeadlandApplyLost
        expr: max(headland_lost_applies) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "A lost apply holds its workspace. Bring its agent back, or check and acknowledge the run."
      - alert: HeadlandJobsLost
        expr: sum(increase(headland_jobs_lost_total[1h])) > 3
        labels: {severity: warning}
        annotations:
          summary: "Agents keep dying during jobs. Check their memory and disks."
      - alert: HeadlandPoolHasNoAgent
        expr: max by (pool) (headland_queue_depth) > 0 and max by (pool) (headland_agents) == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Jobs wait in pool {{ $labels.pool }}, which has no live agent."
      - alert: HeadlandQueueSlow
        expr: max by (pool) (headland_queue_oldest_seconds) > 900
        labels: {severity: warning}
        annotations:
          summary: "A job has waited over 15 minutes in pool {{ $labels.pool }}. Add agents or slots."
      - alert: HeadlandRequestsFail
        expr: sum(rate(headland_http_request_duration_seconds_count{status=~"5.."}[5m])) > 0.1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Requests fail. A status of 507 means that a disk is full."
      - alert: HeadlandDatabaseBusy
        expr: rate(headland_database_wait_seconds_total[5m]) > 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Requests on {{ $labels.instance }} queue for the database. On SQLite, move to PostgreSQL."
      - alert: HeadlandCertificateExpires
        expr: headland_certificate_expiry_timestamp_seconds - time() < 14 * 86400
        labels: {severity: warning}
        annotations:
          summary: "The certificate of {{ $labels.instance }} expires within two weeks."
