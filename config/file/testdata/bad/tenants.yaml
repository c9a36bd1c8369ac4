backends:
  - {name: prom, prometheus: {url: "http://prometheus:9090"}}
  - name: by-dimensions
    prometheus: {url: "http://prometheus:9090"}
    tenants: {namespaces: [Shop], enforceDimensions: {QueueName: "<<namespace>>"}}
  - name: by-label
    cloudwatch: {region: eu-west-1}
    tenants: {enforceLabel: namespace, enforceDimensions: {QueueName: "<<queue>>-*"}}
  - name: by-name
    prometheus: {url: "http://prometheus:9090"}
    tenants: {enforceLabel: __name__}
  - name: by-nothing
    prometheus: {url: "http://prometheus:9090"}
    tenants:
      namespaces: ["*"]
      enforceLabel:
metrics:
  - name: commented-out
    prometheus: {query: sum(queue)}
    namespaces:
      # - shop
  - {name: healthy, prometheus: {query: sum(queue)}}
