# The percentage of a service's requests that fail. The label code is that of the Go client's promhttp.
apiVersion: plumbline/v1
backends:
  - name: prom
    prometheus:
      url: http://prometheus.monitoring:9090
metrics:
  - name: error-ratio
    prometheus:
      query: >-
        100 * sum(rate(http_requests_total{namespace="<<namespace>>", job="<<job>>", code=~"5.."}[2m]))
        / sum(rate(http_requests_total{namespace="<<namespace>>", job="<<job>>"}[2m]))
    # There is no series for errors until the first one, and no traffic gives 0 / 0. Both are a zero
    # while the service's other requests are still being counted.
    onEmpty: zero
    onNaN: zero
    zeroIf: http_requests_total{namespace="<<namespace>>", job="<<job>>"}
