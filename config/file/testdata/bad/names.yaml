backends:
  - {name: prom, prometheus: {url: "http://prometheus:9090"}}
  - {name: aws, cloudwatch: {region: eu-west-1}}
metrics:
  - {name: healthy, prometheus: {query: sum(queue)}}
  - {prometheus: {query: sum(queue)}}
  - {name: AWS/SQS, prometheus: {query: sum(queue)}}
  - {name: cpu%, prometheus: {query: sum(queue)}}
  - {name: "..", prometheus: {query: sum(queue)}}
  - {name: Status, prometheus: {query: sum(queue)}}
  - {name: finalize, prometheus: {query: sum(queue)}}
  - {name: "padded ", prometheus: {query: sum(queue)}}
  - {name: "red\e[31m", prometheus: {query: sum(queue)}}
