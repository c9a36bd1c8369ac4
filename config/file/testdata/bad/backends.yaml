backends:
  - {name: prom, prometheus: {url: "http://prometheus:9090"}}
  - name: typo
    prometheus:
      url: http://thanos:9090
      http:
        tls_config: {ca_fiel: ca.crt}
  - {name: twice, prometheus: {url: "http://a:9090"}}
  - {name: twice, prometheus: {url: "http://b:9090"}}
  - {prometheus: {url: "http://c:9090"}}
  - {name: both, prometheus: {url: "http://d:9090"}, cloudwatch: {}}
  - {name: ageless, prometheus: {url: "http://e:9090"}, defaults: {maxAge: 0}}
  - name: kindless
    cloudwatch:
metrics:
  - {name: healthy, prometheus: {query: sum(queue)}}
  - {name: on-typo, backend: typo, prometheus: {query: sum(queue)}}
  - {name: on-twice, backend: twice, prometheus: {query: sum(queue)}}
