image: {tag: v0.12.0}
logLevel: 2
replicas: 3
metricsRelistInterval: 30s
prometheus:
  url: https://mimir.ops.svc
  port: 8443
  path: /prometheus
extraArguments:
  - --prometheus-header=X-Scope-OrgID=shop
  - --prometheus-token-file
  - /secrets/token
  - --tls-min-version=VersionTLS13
extraVolumes: [{name: token, secret: {secretName: mimir}}]
extraVolumeMounts: [{name: token, mountPath: /secrets}]
resources: {limits: {memory: 64Mi}}
hostNetwork: {enabled: true}
affinity:
  podAntiAffinity: {preferredDuringSchedulingIgnoredDuringExecution: []}
serviceAccount: {create: true, name: adapter}
certManager: {enabled: true}
tolerations: []
rules:
  default: false
  custom:
    - seriesQuery: http_requests_total{namespace!=""}
      resources: &resources
        overrides:
          namespace: {resource: namespace}
          service: {resource: service}
      name: {matches: ^(.*)_total$, as: "${1}_per_second"}
      metricsQuery: sum by (<<.GroupBy>>) (rate(<<.Series>>{<<.LabelMatchers>>}[2m]))
    # Each pod of the Service has a series.
    - seriesQuery: open_sessions
      resources: *resources
      metricsQuery: <<.Series>>{<<.LabelMatchers>>}
