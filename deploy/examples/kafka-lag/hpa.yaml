apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: billing
  namespace: shop
spec:
  scaleTargetRef:
    apiVersion: apps/v1
    kind: Deployment
    name: billing
  minReplicas: 1
  # The topic's partitions. Further consumers would get none.
  maxReplicas: 12
  metrics:
    - type: External
      external:
        metric:
          name: kafka-lag
          selector:
            matchLabels:
              group: billing
              topic: orders
        # One consumer for every 1000 messages.
        target:
          type: AverageValue
          averageValue: "1000"
