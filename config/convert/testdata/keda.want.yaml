apiVersion: plumbline/v1
backends:
  - name: prometheus
    prometheus:
      url: https://mimir.example.com/prometheus?dedup=true
      timeout: 2s
      http:
        authorization:
          credentials_file: /etc/plumbline-secrets/shop/mimir/token
        tls_config:
          cert_file: /etc/plumbline-secrets/shop/mimir/tls.crt
          key_file: /etc/plumbline-secrets/shop/mimir/tls.key
          insecure_skip_verify: false
        follow_redirects: true
        enable_http2: true
        http_headers:
          X-Scope-OrgID:
            values: [shop]
  - name: cloudwatch
    cloudwatch:
      region: eu-central-1
      roleArn: arn:aws:iam::123456789012:role/metrics
metrics:
  - name: worker-jobs
    backend: prometheus
    namespaces: [shop]
    prometheus:
      query: sum(jobs{queue="orders"})
    cacheFor: 20s
    fallback:
      after: 45s
      replicas: 6
  - name: worker-s1-aws-cloudwatch
    backend: cloudwatch
    namespaces: [shop]
    cloudwatch:
      namespace: AWS/ApplicationELB
      metricName: RequestCount
      dimensions:
        LoadBalancer: app/shop/1
        TargetGroup: targetgroup/shop/2
      stat: Sum
      unit: Count
      period: 1m
    maxAge: 10m
    fallback:
      after: 45s
      replicas: 6
      except: [NoData, Stale, NotANumber, DimensionMismatch]
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  labels:
    app: worker
  name: worker
  namespace: shop
spec:
  behavior:
    scaleDown:
      policies:
      - periodSeconds: 15
        type: Percent
        value: 50
      stabilizationWindowSeconds: 60
    scaleUp:
      selectPolicy: Disabled
  maxReplicas: 30
  metrics:
  - external:
      metric:
        name: worker-jobs
      target:
        averageValue: 2500m
        type: AverageValue
    type: External
  - external:
      metric:
        name: worker-s1-aws-cloudwatch
      target:
        averageValue: 1k
        type: AverageValue
    type: External
  - resource:
      name: cpu
      target:
        averageUtilization: 70
        type: Utilization
    type: Resource
  minReplicas: 2
  scaleTargetRef:
    apiVersion: apps/v1
    kind: Deployment
    name: worker
