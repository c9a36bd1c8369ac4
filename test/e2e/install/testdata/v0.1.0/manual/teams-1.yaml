backends:
  - name: prom
    prometheus:
      url: http://prometheus.monitoring:9090
    defaults: {cacheFor: 10s}
    tenants:
      namespaces: ["*"]
      enforceLabel: namespace
  - name: aws
    cloudwatch:
      region: eu-central-1
    defaults: {cacheFor: 60s}
    tenants:
      namespaces: [shop, billing]
      enforceDimensions: {QueueName: "<<namespace>>-*"}
