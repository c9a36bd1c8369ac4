apiVersion: plumbline/v1
backends:
  - name: cloudwatch
    cloudwatch:
      region: eu-west-1
  - name: prometheus
    prometheus:
      url: http://prometheus.invalid
metrics:
  - name: backlog
    backend: cloudwatch
    namespaces: [shop]
    cloudwatch:
      namespace: AWS/SQS
      metricName: ApproximateNumberOfMessagesVisible
      dimensions:
        QueueName: orders
      stat: Average
      unit: Count
      period: 1m
  - name: lag
    backend: prometheus
    prometheus:
      query: sum(lag{namespace="<<namespace>>"})
      filters: [topic]
    reduce: each
  - name: web-jobs
    backend: prometheus
    namespaces: [shop]
    prometheus:
      query: sum(jobs)
    cacheFor: 30s
  - name: web-rps
    backend: prometheus
    object:
      resource: pods
    namespaces: [shop]
    prometheus:
      query: sum(rate(requests_total[1m]))
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  annotations:
    owner: checkout
  name: web
  namespace: shop
spec:
  maxReplicas: 10
  metrics:
  - external:
      metric:
        name: web-jobs
      target:
        averageValue: "10"
        type: AverageValue
    type: External
  - object:
      describedObject:
        apiVersion: v1
        kind: Pod
        name: dummy
      metric:
        name: web-rps
      target:
        averageValue: "50"
        type: AverageValue
    type: Object
  - external:
      metric:
        name: backlog
      target:
        averageValue: "100"
        type: AverageValue
    type: External
  - external:
      metric:
        name: lag
        selector:
          matchLabels:
            topic: orders
      target:
        averageValue: "100"
        type: AverageValue
    type: External
  scaleTargetRef:
    apiVersion: apps/v1
    kind: Deployment
    name: web
