backends:
  - {name: production, promethues: {url: "http://production:9090"}}
  - {name: staging, prometheus: {url: "http://staging:9090"}}
metrics:
  - {name: healthy, backend: staging, prometheus: {query: sum(queue)}}
  - {name: by-default, prometheus: {query: sum(queue)}}
  - {name: no-such-kind, cloudwatch: {namespace: Shop, metricName: Orders, dimensions: {}, stat: Sum}}
