apiVersion: v1
kind: List
items:
  - apiVersion: autoscaling/v2
    kind: HorizontalPodAutoscaler
    metadata:
      namespace: shop
      name: web
      resourceVersion: "41"
      creationTimestamp: 2026-01-02T03:04:05Z
      annotations:
        owner: checkout
        metric-config.external.prometheus-query.prometheus/jobs: sum(jobs)
        metric-config.external.prometheus-query.prometheus/interval: 30s
        metric-config.object.rps.prometheus/query: sum(rate(requests_total[1m]))
        metric-config.object.rps.prometheus/per-replica: true
    spec:
      scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
      maxReplicas: 10
      metrics:
        - type: External
          external:
            metric: {name: prometheus-query, selector: {matchLabels: {query-name: jobs}}}
            target: {type: AverageValue, averageValue: 10}
        - type: Object
          object:
            describedObject: {apiVersion: v1, kind: Pod, name: dummy}
            metric: {name: rps}
            target: {type: Value, value: 50}
        - type: External
          external:
            metric: {name: backlog, selector: {matchLabels: {app: web}}}
            target: {type: AverageValue, averageValue: 100}
        - type: External
          external:
            metric: {name: lag, selector: {matchLabels: {topic: orders}}}
            target: {type: AverageValue, averageValue: 100}
    status: {currentReplicas: 3, desiredReplicas: 3}
  - apiVersion: metrics.aws/v1alpha1
    kind: ExternalMetric
    metadata: {namespace: shop, name: backlog}
    spec:
      region: eu-west-1
      queries:
        - id: visible
          metricStat:
            metric:
              namespace: AWS/SQS
              metricName: ApproximateNumberOfMessagesVisible
              dimensions: [{name: QueueName, value: orders}]
            period: 60
            stat: Average
            unit: Count
  - apiVersion: v1
    kind: ConfigMap
    metadata: {namespace: monitoring, name: prometheus-adapter}
    data:
      config.yaml: |
        externalRules:
          - seriesQuery: lag
            resources: {overrides: {namespace: {resource: namespace}}}
            metricsQuery: sum(<<.Series>>{<<.LabelMatchers>>})
