apis: [custom]
extraArgs: [--metrics-relist-interval=30s]
rbac:
  resources: [pods]
replicas: 3
hostNetwork: true
extraVolumes: [{name: token, secret: {secretName: mimir}}]
extraVolumeMounts: [{name: token, mountPath: /secrets}]
tls:
  source: certManager
config:
  apiVersion: plumbline/v1
  backends:
    - name: prometheus
      prometheus:
        url: https://mimir.ops.svc:8443/prometheus
        method: GET
        http:
          authorization:
            credentials_file: /secrets/token
          follow_redirects: true
          enable_http2: true
          proxy_from_environment: true
          http_headers:
            X-Scope-Orgid:
              values: [shop]
  rules:
    - seriesQuery: http_requests_total{namespace!=""}
      resources:
        overrides:
          namespace: {resource: namespace}
          service: {resource: service}
      name: {matches: ^(.*)_total$, as: "${1}_per_second"}
      metricsQuery: sum by (<<.GroupBy>>) (rate(<<.Series>>{<<.LabelMatchers>>}[2m]))
    - seriesQuery: open_sessions
      resources:
        overrides:
          namespace: {resource: namespace}
          service: {resource: service}
      metricsQuery: <<.Series>>{<<.LabelMatchers>>}
      reduce: max
