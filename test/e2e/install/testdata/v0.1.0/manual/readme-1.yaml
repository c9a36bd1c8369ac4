apiVersion: plumbline/v1
backends:
  - name: prom
    prometheus:
      url: http://prometheus.monitoring:9090
metrics:
  - name: queue-depth
    prometheus:
      query: sum(queue_messages{namespace="<<namespace>>", queue="<<queue>>"})
