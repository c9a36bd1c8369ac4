backends:
  - {name: prom, prometheus: {url: "http://prometheus:9090"}}
metrics:
  - {name: slow-cache, prometheus: {query: sum(queue)}, cacheFor: 5m}
  - {name: hidden-outage, prometheus: {query: sum(queue) or vector(0)}}
  - {name: no-group, object: {resource: widgets}, prometheus: {query: sum(queue)}}
