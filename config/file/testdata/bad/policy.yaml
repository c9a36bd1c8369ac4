backends:
  - {name: prom, prometheus: {url: "http://prometheus:9090"}}
  - {name: aws, cloudwatch: {region: eu-west-1}}
metrics:
  - {name: healthy, prometheus: {query: sum(queue)}}
  - {name: negative, prometheus: {query: sum(queue)}, min: -1}
  - {name: huge, prometheus: {query: sum(queue)}, max: 1e16}
  - {name: crossed, prometheus: {query: sum(queue)}, min: 5, max: 1}
  - {name: ageless, prometheus: {query: sum(queue)}, maxAge: 0s}
  - {name: unproved, prometheus: {query: sum(queue)}, onEmpty: zero, onNaN: zero}
  - {name: foreign-proof, prometheus: {query: sum(queue)}, onEmpty: zero, zeroIf: {metricName: Up}}
  - {name: no-replicas, prometheus: {query: sum(queue)}, fallback: {after: 1m}}
  - {name: nobody, prometheus: {query: sum(queue)}, namespaces: []}
  - {name: pattern, prometheus: {query: sum(queue)}, namespaces: [team-*, ""]}
  - {name: percentage, prometheus: {query: sum(queue)}, minCoverage: 90}
  - {name: no-reason, prometheus: {query: sum(queue)}, fallback: {replicas: 2, except: [empty]}}
