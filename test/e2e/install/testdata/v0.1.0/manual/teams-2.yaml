apiVersion: v1
kind: ConfigMap
metadata:
  name: autoscaling
  namespace: shop
  labels:
    plumbline/metrics: "true"
data:
  metrics.yaml: |
    metrics:
      - name: checkout-rate
        prometheus:
          query: sum(rate(checkouts_total[2m]))
      - name: order-backlog
        cloudwatch:
          namespace: AWS/SQS
          metricName: ApproximateNumberOfMessagesVisible
          dimensions: {QueueName: shop-orders}
          stat: Maximum
          unit: Count
