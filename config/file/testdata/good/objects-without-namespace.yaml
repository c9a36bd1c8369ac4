backends:
  - {name: prom, prometheus: {url: "http://prometheus:9090"}}
metrics:
  - {name: load, object: {resource: nodes, label: node}, prometheus: {query: node_load1}}
  - {name: load, object: {resource: pods, label: pod}, namespaces: [shop], prometheus: {query: shop_load}}
  - {name: load, object: {resource: pods, label: pod}, namespaces: [billing], prometheus: {query: billing_load}}
  - {name: Load, object: {resource: nodes, label: node}, prometheus: {query: node_load5}}
  - {name: status, object: {resource: services}, prometheus: {query: sum(status)}}
