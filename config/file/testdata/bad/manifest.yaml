apiVersion: v1
kind: ConfigMap
metadata:
  name: plumbline
data:
  ca.crt: "not: [yaml"
  config.yaml: |
    apiVersion: plumbline/v1
    backends:
      - {name: prom, prometheus: {url: "http://prometheus:9090"}}

    metrics:
      - {name: healthy, prometheus: {query: sum(queue)}}
      - name: on-line-16
        prometheus:
          query: rate()
  more.yaml: "metrics:\n- name: on-line-2-of-the-key\n"
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: shop}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: metrics
  namespace: shop
  labels: {plumbline/metrics: "true"}
data:
  metrics.yaml: |
    metrics:
      - {name: of-a-team, prometheus: {query: sum(queue)}}
