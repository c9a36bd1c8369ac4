metrics:
  - name: requests
    prometheus:
      query: sum(rate(requests_total{service=~"<<service>>"}[2m]))
      filters: [method]
