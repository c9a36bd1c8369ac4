# Every key of plumbline/v1. Never change what stands here: every release must keep opening it.
apiVersion: plumbline/v1
backends:
  - name: prom
    prometheus:
      url: https://prometheus.example/prefix?partial_response=false
      timeout: 3s
      method: GET
      http:
        basic_auth: {username: plumbline, password_file: secrets/password}
        tls_config: {ca_file: /etc/tls/ca.crt, min_version: TLS13}
        http_headers:
          X-Scope-OrgID: {values: [shop]}
    defaults: {maxAge: 90s, cacheFor: 10s}
    tenants: {namespaces: ["*"], enforceLabel: namespace}
  - name: amp
    prometheus:
      url: https://amp.example/workspaces/ws-1
      sigv4: {region: eu-west-1, role_arn: "arn:aws:iam::012345678901:role/read"}
  - name: aws
    cloudwatch:
      region: eu-central-1
      roleArn: arn:aws:iam::012345678901:role/metrics
      externalId: plumbline
      endpoint: https://monitoring.example
      timeout: 4s
    defaults: {delay: 2m}
    tenants:
      namespaces: [shop]
      enforceDimensions: {QueueName: "<<namespace>>-*"}
metrics:
  - name: batch-backlog
    backend: amp
    namespaces: [shop, billing]
    prometheus:
      query: backlog{namespace="<<namespace>>", job="<<job>>"}
      filters: [priority]
      validIf: time() - push_time_seconds < 300
    reduce: sum
    min: 0.5
    max: 1000000
    maxAge: 5m
    onEmpty: zero
    onNaN: zero
    zeroIf: up{job="gateway"} == 1
    cacheFor: 0s
    fallback: {after: 1m, replicas: 5, except: [NoData]}
  - name: requests
    object: {resource: pods, label: pod}
    prometheus:
      query: sum by (pod) (rate(requests_total{namespace="<<namespace>>"}[2m]))
  - name: ingress-requests
    object: {resource: ingresses.networking.k8s.io}
    prometheus:
      query: sum(rate(requests_total{namespace="<<namespace>>", ingress="<<name>>"}[2m]))
  - name: errors
    cloudwatch:
      namespace: AWS/ApplicationELB
      metricName: HTTPCode_Target_5XX_Count
      dimensions: {LoadBalancer: app/shop/1}
      stat: Sum
      unit: Count
      period: 5m
      delay: 3m
      region: us-east-1
      accountId: "012345678901"
    onEmpty: zero
    zeroIf: {metricName: RequestCount}
  - name: backlog
    cloudwatch:
      expression: visible + inflight
      inputs:
        visible:
          namespace: AWS/SQS
          metricName: ApproximateNumberOfMessagesVisible
          dimensions: [{name: QueueName, value: orders}]
          stat: Maximum
          unit: Count
          onEmpty: zero
          zeroIf: lastWasZero
        inflight:
          namespace: AWS/SQS
          metricName: ApproximateNumberOfMessagesNotVisible
          dimensions: [{Name: QueueName, Value: orders}]
          stat: Maximum
          unit: Count
