metrics:
  - name: a
    prometheus:
      query: "sum(queue
