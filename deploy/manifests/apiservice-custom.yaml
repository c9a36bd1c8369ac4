# Rendered from the Helm chart by `make manifests`. See docs/install.md.
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata:
  name: v1beta1.custom.metrics.k8s.io
  labels:
    app.kubernetes.io/instance: plumbline
    app.kubernetes.io/name: plumbline
  annotations:
    cert-manager.io/inject-ca-from: plumbline/plumbline
spec:
  group: custom.metrics.k8s.io
  version: v1beta1
  groupPriorityMinimum: 100
  versionPriority: 100
  service:
    name: plumbline
    namespace: "plumbline"
    port: 443
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata:
  name: v1beta2.custom.metrics.k8s.io
  labels:
    app.kubernetes.io/instance: plumbline
    app.kubernetes.io/name: plumbline
  annotations:
    cert-manager.io/inject-ca-from: plumbline/plumbline
spec:
  group: custom.metrics.k8s.io
  version: v1beta2
  groupPriorityMinimum: 100
  versionPriority: 200
  service:
    name: plumbline
    namespace: "plumbline"
    port: 443
