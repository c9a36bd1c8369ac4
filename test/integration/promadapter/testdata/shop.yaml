  # These follow the rules of catch-all.yaml.
  - seriesQuery: http_requests_total{namespace!=""}
    resources: {template: <<.Resource>>}
    name: {matches: ^(.*)_total, as: "${1}_per_minute"}
    metricsQuery: 60 * sum(rate(<<.Series>>{<<.LabelMatchers>>}[2m])) by (<<.GroupBy>>)
  - seriesQuery: sessions
    resources: *perPod
    metricsQuery: max(<<.Series>>{<<.LabelMatchers>>}) by (<<.GroupBy>>)
  - seriesQuery: '{__name__=~"^edge_hits$"}'
    resources:
      overrides:
        target_namespace: {resource: namespaces}
        route: {group: networking.k8s.io, resource: ingress}
    metricsQuery: sum(<<.Series>>{<<.LabelMatchers>>}) by (<<range .GroupBySlice>><<.>><<end>>)
  - seriesQuery: machine_load
    resources: {overrides: {host: {resource: node}}}
    metricsQuery: <<.Series>>{<<.LabelMatchers>>}
  - seriesQuery: legacy_threads
    resources: {template: k8s_<<.Resource>>_name}
    metricsQuery: sum by (<<.GroupBy>>) (<<.Series>>{k8s_namespace_name="<<.LabelValuesByName.k8s_namespace_name>>", <<.GroupBy>>=~"<<index .LabelValuesByName "k8s_pod_name">>"})
externalRules:
  - seriesQuery: queue_messages
    resources: {overrides: {namespace: {resource: namespace}}}
    metricsQuery: <<.Series>>{<<.LabelMatchers>>}
  - seriesQuery: '{__name__=~"queue_.+"}'
    resources: {namespaced: false}
    name: {matches: ^queue_(.+), as: all_$1}
    metricsQuery: sum(<<.Series>>{<<.LabelMatchers>>})
  - seriesQuery: queue_messages
    resources: {namespaced: false}
    name: {as: backlog}
    metricsQuery: sum(queue_messages{namespace="shop", queue=~"<<.LabelValuesByName.which>>"})
