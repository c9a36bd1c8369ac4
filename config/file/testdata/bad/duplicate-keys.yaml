backends:
  - {name: prom, prometheus: {url: "http://prometheus:9090"}}
  - {name: aws, cloudwatch: {region: eu-west-1}}
metrics:
  - {name: healthy, prometheus: {query: sum(queue)}}
  - name: twice
    maxAge: 1m
    prometheus: {query: sum(queue)}
    maxAge: 2m
  - name: dimension-twice
    cloudwatch:
      namespace: Shop
      metricName: Orders
      stat: Sum
      dimensions:
        - {name: Zone, value: a}
        - {name: Zone, value: b}
