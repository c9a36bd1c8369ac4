apiVersion: plumbline/v1
backends:
  - name: prom
    prometheus:
      url: http://prometheus.monitoring:9090
  - name: aws
    cloudwatch:
      region: eu-central-1
metrics:
  - name: queue-depth            # the HPA's selector gives the queue: {queue: orders}
    prometheus:
      query: sum(queue_messages{namespace="<<namespace>>", queue="<<queue>>"})
  - name: shop-memory
    cloudwatch:
      namespace: ContainerInsights
      metricName: pod_memory_utilization
      dimensions: {ClusterName: prod, Namespace: default, PodName: shop}
      stat: Average
      unit: Percent
