apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  namespace: shop
  name: worker
  labels: {app: worker, scaledobject.keda.sh/name: worker}
  annotations: {autoscaling.keda.sh/paused-scale-out: "true"}
spec:
  scaleTargetRef: {name: worker}
  pollingInterval: 20
  minReplicaCount: 2
  maxReplicaCount: 30
  fallback: {failureThreshold: 3, replicas: 6}
  advanced:
    horizontalPodAutoscalerConfig:
      behavior:
        scaleDown:
          stabilizationWindowSeconds: 60
          policies: [{type: Percent, value: 50, periodSeconds: 15}]
  triggers:
    - type: prometheus
      name: jobs
      useCachedMetrics: true
      authenticationRef: {name: mimir}
      metadata:
        serverAddress: https://mimir.example.com/prometheus
        query: sum(jobs{queue="orders"})
        threshold: 2.5
        authModes: bearer, tls
        customHeaders: X-Scope-OrgID=shop
        queryParameters: dedup=true
        timeout: "2000"
        ignoreNullValues: "false"
    - type: aws-cloudwatch
      authenticationRef: {name: aws, kind: ClusterTriggerAuthentication}
      metadata:
        awsRegion: eu-central-1
        namespace: AWS/ApplicationELB
        metricName: RequestCount
        dimensionName: LoadBalancer;TargetGroup
        dimensionValue: app/shop/1;targetgroup/shop/2
        metricStat: Sum
        metricUnit: Count
        metricStatPeriod: "60"
        metricCollectionTime: "600"
        metricEndTimeOffset: "120"
        targetMetricValue: "1000"
        minMetricValue: "0"
    - type: cpu
      metricType: Utilization
      metadata: {value: "70"}
---
apiVersion: keda.sh/v1alpha1
kind: TriggerAuthentication
metadata: {namespace: shop, name: mimir}
spec:
  secretTargetRef:
    - {parameter: bearerToken, name: mimir, key: token}
    - {parameter: cert, name: mimir, key: tls.crt}
    - {parameter: key, name: mimir, key: tls.key}
---
apiVersion: keda.sh/v1alpha1
kind: ClusterTriggerAuthentication
metadata: {name: aws}
spec:
  podIdentity: {provider: aws, roleArn: "arn:aws:iam::123456789012:role/metrics"}
