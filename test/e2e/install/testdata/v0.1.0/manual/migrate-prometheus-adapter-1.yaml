externalRules:
  - seriesQuery: gateway_errors_total
    resources: {overrides: {namespace: {resource: namespace}}}
    name: {as: gateway_errors}
    metricsQuery: sum(rate(<<.Series>>{<<.LabelMatchers>>}[5m]))
    onEmpty: zero
    zeroIf: gateway_requests_total{namespace="<<namespace>>"}
