# Every series with a namespace: gauges as they are, counters as rates.
rules:
  - seriesQuery: &containers '{__name__=~"container_.+", container!="POD", namespace!="", pod!=""}'
    seriesFilters: [{isNot: _total$}]
    resources: &perPod
      overrides:
        namespace: {resource: namespace}
        pod: {resource: pod}
    name: {matches: ^container_(.+)}
    metricsQuery: sum by (<<.GroupBy>>) (<<.Series>>{container!="POD", <<.LabelMatchers>>})
  - seriesQuery: *containers
    resources: *perPod
    name: {matches: '^container_(.+?)(?:_seconds)?_total$'}
    metricsQuery: sum by (<<.GroupBy>>) (rate(<<.Series>>{container!="POD", <<.LabelMatchers>>}[5m]))
  - seriesQuery: &applications '{__name__!~"container_.+", namespace!=""}'
    seriesFilters: [{isNot: _total$}]
    resources: {template: <<.Resource>>}
    name: {matches: "", as: ""}
    metricsQuery: sum by (<<.GroupBy>>) (<<.Series>>{<<.LabelMatchers>>})
  - seriesQuery: *applications
    seriesFilters: []
    resources: {template: <<.Resource>>}
    name: {matches: '^(.+?)(?:_seconds)?_total$'}
    metricsQuery: sum by (<<.GroupBy>>) (rate(<<.Series>>{<<.LabelMatchers>>}[5m]))
