backends:
  - {name: prom, prometheus: {url: "http://prometheus:9090"}}
  - {name: aws, cloudwatch: {region: eu-west-1}}
metrics:
  - {name: healthy, prometheus: {query: sum(queue)}}
  - {name: twice, prometheus: {query: sum(a)}}
  - {name: twice, prometheus: {query: sum(b)}}
  - {name: Depth, prometheus: {query: sum(a)}}
  - {name: depth, prometheus: {query: sum(b)}}
  - {name: overlap, namespaces: [shop, billing], prometheus: {query: sum(a)}}
  - {name: overlap, namespaces: [shop], prometheus: {query: sum(b)}}
  - {name: overlap, namespaces: [elsewhere], prometheus: {query: sum(c)}}
  - {name: some-and-all, namespaces: [shop], prometheus: {query: sum(a)}}
  - {name: some-and-all, prometheus: {query: sum(b)}}
