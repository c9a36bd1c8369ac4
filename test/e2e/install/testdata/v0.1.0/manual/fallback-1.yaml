metrics:
  - name: queue-depth
    prometheus:
      query: sum(queue_messages{queue="orders"})
    fallback: {after: 1m, replicas: 5}
