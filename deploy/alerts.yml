# Prometheus alert rules. They take the scrape job to be named hostintel.
groups:
  - name: hostintel
    rules:
      - alert: HostintelDown
        expr: up{job="hostintel"} == 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped."

      - alert: HostintelNotReady
        expr: hostintel_ready == 0
        for: 10m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} has not loaded its data, and answers 503."

      - alert: HostintelDataOld
        expr: hostintel_data_age_seconds > 300
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} is not following its store, so it may miss revoked keys and new hosts."

      - alert: HostintelFeedStale
        expr: max by (job, feed) (hostintel_feed_stale) == 1
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: "The feed {{ $labels.feed }} is stale. `hostintel feeds list` says why."

      - alert: HostintelFaults
        expr: sum by (job, instance) (increase(hostintel_requests_total{status="500"}[10m])) > 0
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} has answered 500. Its log has the cause."

      - alert: HostintelRefusingWork
        expr: |
          sum by (job, instance) (rate(hostintel_requests_total{status="503", route!="readyz"}[5m]))
            / sum by (job, instance) (rate(hostintel_requests_total{route!~"healthz|readyz"}[5m])) > 0.05
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} answers over 5% of requests with 503."

      - alert: HostintelConnectionsNearCap
        expr: hostintel_connections_open / hostintel_connections_limit > 0.9
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} holds over 90% of the connections that it may."

      - alert: HostintelCertificateNotReloaded
        expr: hostintel_tls_reload_failed == 1
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} cannot use its new certificate, and serves the old one."

      - alert: HostintelCertificateExpiring
        expr: hostintel_tls_certificate_expiry_timestamp_seconds - time() < 7 * 86400
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} serves a certificate that expires within 7 days, or has expired."
