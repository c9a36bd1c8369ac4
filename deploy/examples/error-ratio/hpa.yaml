apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: web
  namespace: shop
spec:
  scaleTargetRef:
    apiVersion: apps/v1
    kind: Deployment
    name: web
  minReplicas: 2
  maxReplicas: 30
  metrics:
    - type: External
      external:
        metric:
          name: error-ratio
          selector:
            matchLabels:
              job: web
        # Add pods while more than 2% of the requests fail.
        target:
          type: Value
          value: "2"
    # The ratio is 0 on a healthy day, and alone would take the workload down to minReplicas.
    - type: Resource
      resource:
        name: cpu
        target:
          type: Utilization
          averageUtilization: 70
