apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: shop
  namespace: shop
spec:
  scaleTargetRef:
    apiVersion: apps/v1
    kind: Deployment
    name: shop
  minReplicas: 2
  maxReplicas: 20
  metrics:
    - type: External
      external:
        metric:
          name: pod-memory-percent
          selector:
            matchLabels:
              workload: shop
        # The metric is already an average over the pods.
        target:
          type: Value
          value: "20"
  # A Value target multiplies the pods at each sync, and CloudWatch shows the effect minutes later.
  behavior:
    scaleUp:
      policies:
        - type: Percent
          value: 50
          periodSeconds: 180
