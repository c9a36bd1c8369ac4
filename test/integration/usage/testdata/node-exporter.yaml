# The shape of kube-prometheus's rules: nodes come from node_exporter, by a join or by another label,
# and Windows stands behind an "or".
resourceRules:
  window: 5m
  cpu:
    containerLabel: container
    containerQuery: |
      sum by (<<.GroupBy>>) (irate(container_cpu_usage_seconds_total{<<.LabelMatchers>>,container!="",pod!=""}[2m]))
    nodeQuery: |
      sum by (<<.GroupBy>>) (
        1 - irate(node_cpu_seconds_total{mode="idle"}[1m]) * on (namespace, pod) group_left (node) (exporter_node:info{<<.LabelMatchers>>})
      ) or sum by (<<.GroupBy>>) (1 - irate(windows_cpu_time_total{mode="idle",<<.LabelMatchers>>}[4m]))
    resources:
      overrides:
        namespace: {resource: namespace}
        pod: {resource: pod}
        node: {resource: node}
  memory:
    containerLabel: container
    containerQuery: |
      sum by (<<.GroupBy>>) (container_memory_working_set_bytes{<<.LabelMatchers>>,container!="",pod!=""})
    nodeQuery: |
      sum by (<<.GroupBy>>) (node_memory_MemTotal_bytes{<<.LabelMatchers>>} - node_memory_MemAvailable_bytes{<<.LabelMatchers>>})
      or sum by (<<.GroupBy>>) (windows_memory_total_bytes{<<.LabelMatchers>>} - windows_memory_available_bytes{<<.LabelMatchers>>})
    resources:
      overrides:
        namespace: {resource: namespace}
        pod: {resource: pod}
        instance: {resource: node}
