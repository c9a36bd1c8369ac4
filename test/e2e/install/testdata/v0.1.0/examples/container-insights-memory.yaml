# The memory that a workload's pods use on average, as a percentage of their nodes' memory. For a
# percentage of the pods' own limit, use pod_memory_utilization_over_pod_limit.
apiVersion: plumbline/v1
backends:
  - name: aws
    cloudwatch:
      region: eu-central-1
metrics:
  - name: pod-memory-percent
    cloudwatch:
      namespace: ContainerInsights
      metricName: pod_memory_utilization
      dimensions:
        ClusterName: prod
        # Each HPA reads only its own namespace.
        Namespace: "<<namespace>>"
        # Container Insights puts the workload's name here.
        PodName: "<<workload>>"
      stat: Average
      unit: Percent
    max: 100
