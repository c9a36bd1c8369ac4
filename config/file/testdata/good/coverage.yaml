backends:
  - {name: usual, prometheus: {url: "http://prometheus:9090"}}
  - {name: lossy, prometheus: {url: "http://edge:9090"}, defaults: {minCoverage: 0.5}}
metrics:
  - {name: by-default, prometheus: {query: sum(queue)}}
  - {name: from-the-backend, backend: lossy, prometheus: {query: sum(queue)}}
  - {name: any, backend: lossy, prometheus: {query: sum(queue)}, minCoverage: 0}
  - {name: all, prometheus: {query: sum(queue)}, minCoverage: 1}
