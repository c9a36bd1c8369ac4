backends:
  - {name: prom, prometheus: {url: "http://prometheus:9090"}}
  - {name: aws, cloudwatch: {region: eu-west-1}}
metrics:
  - {name: healthy, prometheus: {query: sum(queue)}}
  - just-a-name
  -
  - name: forms
    prometheus:
      query: {job="shop"}
      filters: method
    zeroIf: [always]
  - name: values
    prometheus: {query: sum(queue)}
    maxAge: 2 minutes
    max: 1,000
    min: .nan
    reduce: mean
    onEmpty: ignore
    fallback: {after: -1m, replicas: 2.5}
  - name: dimensions
    cloudwatch:
      namespace: !Ref Namespace
      metricName: Orders
      stat: Sum
      dimensions: {Zone: }
