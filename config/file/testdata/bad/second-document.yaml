---
backends:
  - {name: prom, prometheus: {url: "http://prometheus:9090"}}
---
---
metrics:
  - {name: healthy, prometheus: {query: sum(queue)}}
  - {name: faulty}
