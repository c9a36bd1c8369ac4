# Requests per second for each pod of a service.
apiVersion: plumbline/v1
backends:
  - name: prom
    prometheus:
      url: http://prometheus.monitoring:9090
metrics:
  - name: requests-per-pod
    object: {resource: pods, label: pod}
    prometheus:
      query: sum by (pod) (rate(http_requests_total{namespace="<<namespace>>", job="<<job>>"}[2m]))
    # A pod has no series until its first request. That is a zero while this very pod is scraped,
    # and another shows that the service does export the counter.
    onEmpty: zero
    zeroIf: >-
      up{namespace="<<namespace>>", job="<<job>>"} == 1
      and on () count(http_requests_total{namespace="<<namespace>>", job="<<job>>"})
