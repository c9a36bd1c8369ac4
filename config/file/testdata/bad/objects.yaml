backends:
  - {name: prom, prometheus: {url: "http://prometheus:9090"}}
  - {name: aws, cloudwatch: {region: eu-west-1}}
metrics:
  - {name: healthy, prometheus: {query: sum(queue)}}
  - {name: no-resource, object: {label: pod}, namespaces: [shop], prometheus: {query: load}}
  - {name: api-path, object: {resource: apps/v1/deployments}, prometheus: {query: sum(load)}}
  - {name: unconfined, object: {resource: pods, label: pod}, prometheus: {query: load}}
  - {name: each, object: {resource: services}, reduce: each, prometheus: {query: load}}
  - {name: no-object, prometheus: {query: 'load{pod="<<name>>"}'}}
