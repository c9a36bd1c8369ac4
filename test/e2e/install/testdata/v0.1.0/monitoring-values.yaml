serviceMonitor:
  enabled: true
  labels: {release: kube-prometheus-stack}   # whatever your Prometheus selects by
prometheusRule:
  enabled: true
  labels: {release: kube-prometheus-stack}
dashboard:
  enabled: true
