# Rendered from the Helm chart by `make manifests`. See docs/install.md.
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: plumbline
  namespace: "plumbline"
  labels:
    app.kubernetes.io/instance: plumbline
    app.kubernetes.io/name: plumbline
data:
  config.yaml: |
    apiVersion: plumbline/v1
