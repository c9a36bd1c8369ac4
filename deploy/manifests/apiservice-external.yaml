# Rendered from the Helm chart by `make manifests`. See docs/install.md.
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata:
  annotations:
    cert-manager.io/inject-ca-from: plumbline/plumbline
  labels:
    app.kubernetes.io/instance: plumbline
    app.kubernetes.io/name: plumbline
  name: v1beta1.external.metrics.k8s.io
spec:
  group: external.metrics.k8s.io
  groupPriorityMinimum: 100
  service:
    name: plumbline
    namespace: plumbline
    port: 443
  version: v1beta1
  versionPriority: 100
