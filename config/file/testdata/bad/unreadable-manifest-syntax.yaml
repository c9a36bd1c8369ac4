apiVersion: v1
kind: ConfigMap
data:
  config.yaml: |
    metrics:
      - name: a: b
