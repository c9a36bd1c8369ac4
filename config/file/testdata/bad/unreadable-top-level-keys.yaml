backend:
  - {name: prom, prometheus: {url: "http://prometheus:9090"}}
metrics:
  - {name: a, prometheus: {query: rate()}}
metrics: []
