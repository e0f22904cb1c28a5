# promtool test rules alerts.test.yml
# Every alert must fire for the server `ill`, and none for `well`, which has only hiccups.
rule_files: [alerts.yml]
evaluation_interval: 1m
tests:
  - interval: 1m
    input_series:
      - series: 'up{job="hostintel", instance="ill"}'
        values: 0x60
      - series: 'up{job="hostintel", instance="well"}'
        values: 1x39 0 1x19
      - series: 'hostintel_ready{job="hostintel", instance="ill"}'
        values: 0x60
      - series: 'hostintel_ready{job="hostintel", instance="well"}'
        values: 0x3 1x56
      - series: 'hostintel_data_age_seconds{job="hostintel", instance="ill"}'
        values: 0+60x60
      - series: 'hostintel_data_age_seconds{job="hostintel", instance="well"}'
        values: 1x60
      - series: 'hostintel_feed_stale{job="hostintel", instance="ill", feed="partner"}'
        values: 1x60
      - series: 'hostintel_feed_stale{job="hostintel", instance="well", feed="partner"}'
        values: 1x60
      - series: 'hostintel_feed_stale{job="hostintel", instance="well", feed="urlhaus"}'
        values: 1x10 0x49
      - series: 'hostintel_requests_total{job="hostintel", instance="ill", route="list", status="200"}'
        values: 0+90x60
      - series: 'hostintel_requests_total{job="hostintel", instance="ill", route="list", status="500"}'
        values: 0x35 1x24
      - series: 'hostintel_requests_total{job="hostintel", instance="ill", route="list", status="503"}'
        values: 0+10x60
      - series: 'hostintel_requests_total{job="hostintel", instance="well", route="list", status="200"}'
        values: 0+99x60
      - series: 'hostintel_requests_total{job="hostintel", instance="well", route="list", status="500"}'
        values: 7x60
      - series: 'hostintel_requests_total{job="hostintel", instance="well", route="list", status="503"}'
        values: 0+1x60
      - series: 'hostintel_connections_open{job="hostintel", instance="ill"}'
        values: 9500x60
      - series: 'hostintel_connections_limit{job="hostintel", instance="ill"}'
        values: 10000x60
      - series: 'hostintel_connections_open{job="hostintel", instance="well"}'
        values: 5000x60
      - series: 'hostintel_connections_limit{job="hostintel", instance="well"}'
        values: 10000x60
      - series: 'hostintel_tls_reload_failed{job="hostintel", instance="ill"}'
        values: 1x60
      - series: 'hostintel_tls_reload_failed{job="hostintel", instance="well"}'
        values: 0x38 1x2 0x18
      # The clock starts at 0. These expire on day 6, and on day 6 until a renewal to day 8.
      - series: 'hostintel_tls_certificate_expiry_timestamp_seconds{job="hostintel", instance="ill"}'
        values: 518400x60
      - series: 'hostintel_tls_certificate_expiry_timestamp_seconds{job="hostintel", instance="well"}'
        values: 518400x5 691200x54
    alert_rule_test:
      - alertname: HostintelDown
        eval_time: 40m
        exp_alerts:
          - exp_labels: {job: hostintel, instance: ill, severity: critical}
            exp_annotations:
              summary: "ill cannot be scraped."
      - alertname: HostintelNotReady
        eval_time: 40m
        exp_alerts:
          - exp_labels: {job: hostintel, instance: ill, severity: critical}
            exp_annotations:
              summary: "ill has not loaded its data, and answers 503."
      - alertname: HostintelDataOld
        eval_time: 40m
        exp_alerts:
          - exp_labels: {job: hostintel, instance: ill, severity: critical}
            exp_annotations:
              summary: "ill is not following its store, so it may miss revoked keys and new hosts."
      - alertname: HostintelFeedStale
        eval_time: 40m
        exp_alerts:
          - exp_labels: {job: hostintel, feed: partner, severity: warning}
            exp_annotations:
              summary: "The feed partner is stale. `hostintel feeds list` says why."
      - alertname: HostintelFaults
        eval_time: 40m
        exp_alerts:
          - exp_labels: {job: hostintel, instance: ill, severity: warning}
            exp_annotations:
              summary: "ill has answered 500. Its log has the cause."
      - alertname: HostintelRefusingWork
        eval_time: 40m
        exp_alerts:
          - exp_labels: {job: hostintel, instance: ill, severity: warning}
            exp_annotations:
              summary: "ill answers over 5% of requests with 503."
      - alertname: HostintelConnectionsNearCap
        eval_time: 40m
        exp_alerts:
          - exp_labels: {job: hostintel, instance: ill, severity: warning}
            exp_annotations:
              summary: "ill holds over 90% of the connections that it may."
      - alertname: HostintelCertificateNotReloaded
        eval_time: 40m
        exp_alerts:
          - exp_labels: {job: hostintel, instance: ill, severity: warning}
            exp_annotations:
              summary: "ill cannot use its new certificate, and serves the old one."
      - alertname: HostintelCertificateExpiring
        eval_time: 40m
        exp_alerts:
          - exp_labels: {job: hostintel, instance: ill, severity: warning}
            exp_annotations:
              summary: "ill serves a certificate that expires within 7 days, or has expired."
