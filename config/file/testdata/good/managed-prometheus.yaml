backends:
  - name: aks
    prometheus: {url: "https://shop.prometheus.example", azure: {}}
  - name: azure-government
    prometheus:
      url: https://shop.prometheus.example
      azure:
        clientId: 00000000-0000-0000-0000-000000000001
        tenantId: 00000000-0000-0000-0000-000000000002
        tokenFile: secrets/token
        authorityHost: https://login.example/
        scope: https://prometheus.example/.default
  - name: gke
    prometheus: {url: "https://monitoring.example/v1/projects/shop/location/global/prometheus", google: {}}
  - name: google-from-elsewhere
    prometheus:
      url: https://monitoring.example/v1/projects/shop/location/global/prometheus
      google: {credentialsFile: secrets/google.json}
metrics:
  - name: backlog
    backend: gke
    prometheus:
      query: sum(backlog{namespace="<<namespace>>"})
      verbatim: true
      validIf: up{job="queue"} == 1
