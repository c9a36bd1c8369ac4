apiVersion: v1
data:
  config.yaml: "metrics: []"
