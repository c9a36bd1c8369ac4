backends:
  - {name: prom, prometheus: {url: "http://prometheus:9090"}}
  - {name: aws, cloudwatch: {region: eu-west-1}}
metrics:
  - {name: healthy, prometheus: {query: sum(queue)}}
  - name: typo
    prometheus:
      qeury: sum(queue)
    maxage: 1m
    colour: blue
  - nmae: misnamed
    prometheus: {query: sum(queue)}
  - name: outdented
    prometheus:
    query: sum(queue)
  - name: no-space
    prometheus: {query: sum(queue)}
    fallback: {replicas:5}
  - name: typo-and-bad-query
    namespace: [shop]
    prometheus: {query: rate()}
