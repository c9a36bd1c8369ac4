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
          name: shop-5xx-percent
        # More pods above 2%. No errors ask for minReplicas, so add a metric of load beside this one.
        target:
          type: Value
          value: "2"
  # A Value target multiplies the pods at each sync, and CloudWatch shows the effect minutes later.
  behavior:
    scaleUp:
      policies:
        - type: Percent
          value: 50
          periodSeconds: 180
