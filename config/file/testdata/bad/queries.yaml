backends:
  - {name: prom, prometheus: {url: "http://prometheus:9090"}}
  - {name: aws, cloudwatch: {region: eu-west-1}}
metrics:
  - {name: healthy, prometheus: {query: sum(queue)}}
  - {name: no-block}
  - {name: two-blocks, prometheus: {query: sum(queue)}, cloudwatch: {}}
  - name: syntax
    prometheus:
      query: rate()
    onEmpty: zero
    zeroIf: up{
  - {name: near-backend, backend: prum, prometheus: {query: sum(queue)}}
  - {name: far-backend, backend: thanos, prometheus: {query: sum(queue)}}
  - {name: other-kind, backend: aws, prometheus: {query: sum(queue)}}
