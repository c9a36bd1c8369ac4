# The configuration of `make demo`, which fills in the two addresses.
apiVersion: plumbline/v1
backends:
  - name: prom
    prometheus:
      url: PROMETHEUS_URL
  - name: aws
    cloudwatch:
      region: eu-central-1
      endpoint: CLOUDWATCH_URL
metrics:
  - name: queue-depth
    prometheus:
      query: sum(queue_messages{namespace="<<namespace>>", queue="<<queue>>"})

  # This one has a day of history to replay.
  - name: checkout-requests
    prometheus:
      query: sum(rate(checkout_requests_total{job="checkout"}[2m]))

  - name: shop-memory
    cloudwatch:
      namespace: ContainerInsights
      metricName: pod_memory_utilization
      dimensions: {ClusterName: prod, Namespace: default, PodName: shop}
      stat: Average
      unit: Percent

  # There is no series while nothing fails. Requests that flow prove the zero.
  - name: gateway-errors
    prometheus:
      query: sum(rate(requests_total{service="shop", code=~"502|503"}[2m]))
    onEmpty: zero
    zeroIf: requests_total{service="shop"}

  # The rest are mistakes and faults.
  - name: misspelled
    prometheus:
      query: sum(queue_mesages{queue="orders"})

  - name: dead-exporter
    prometheus:
      query: sum(batch_backlog)

  - name: wrong-unit
    cloudwatch:
      namespace: ContainerInsights
      metricName: pod_memory_utilization
      dimensions: {ClusterName: prod, Namespace: default, PodName: shop}
      stat: Average
      unit: Count

  - name: missing-dimension
    cloudwatch:
      namespace: ContainerInsights
      metricName: pod_memory_utilization
      dimensions: {Namespace: default, PodName: shop}
      stat: Average
      unit: Percent
