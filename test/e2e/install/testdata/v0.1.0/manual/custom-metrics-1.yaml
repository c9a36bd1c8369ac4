metrics:
  - name: requests-per-second
    object: {resource: pods, label: pod}
    prometheus:
      query: sum by (pod) (rate(requests_total{namespace="<<namespace>>"}[2m]))
