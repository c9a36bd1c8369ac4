apiVersion: plumbline/v1
backends:
  - name: aws
    cloudwatch: {region: eu-central-1}
metrics:
  - name: shop-memory
    cloudwatch:
      namespace: ContainerInsights
      metricName: pod_memory_utilization
      dimensions: {ClusterName: prod, Namespace: default, PodName: shop}
      stat: Average
      unit: Percent
