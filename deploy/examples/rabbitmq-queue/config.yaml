# The messages in a RabbitMQ queue, ready or unacknowledged, from a broker in another namespace.
# Scrape each node of the broker at /metrics/detailed?family=queue_coarse_metrics: plain /metrics
# has no label for the queue. With /metrics/per-object, the name is rabbitmq_queue_messages.
apiVersion: plumbline/v1
backends:
  - name: prom
    prometheus:
      url: http://prometheus.monitoring:9090
metrics:
  - name: rabbitmq-queue
    # The query reads the broker's namespace, so name the namespaces that may ask.
    namespaces: [shop]
    prometheus:
      # Only the queue's leader reports it. While that moves, two nodes may, and a sum would double.
      query: >-
        max(rabbitmq_detailed_queue_messages{namespace="rabbitmq", vhost="/", queue="<<queue>>"})
    # The proof of zero is the broker's own 0 for an empty queue. Do not add onEmpty: the series is
    # missing while the leader is down, however many other nodes are up.
