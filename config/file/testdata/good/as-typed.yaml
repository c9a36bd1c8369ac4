apiVersion: "plumbline/v1"
backends:
  - name: 1
    cloudwatch: {region: eu-west-1, timeout: "3"}
metrics:
  - name: 404
    backend: 1
    cloudwatch:
      namespace: Shop
      metricName: 5xx
      dimensions: {Version: 1.10, Canary: yes, Zone: 007, Size: 1e3, Mask: 0x1F}
      stat: average
      unit: percent
      period: 120
      accountId: 012345678901
    max: "2.5"
    maxAge: 1d
    fallback: {replicas: "3"}
  - name: no-dimensions
    namespaces: ["*"]
    cloudwatch: {namespace: Shop, metricName: Orders, dimensions: {}, stat: Sum, unit: Count}
  - name: deployment-load
    object: {resource: Deployment}
    cloudwatch: {namespace: Shop, metricName: Load, dimensions: {Name: <<name>>}, stat: Average, unit: None}
