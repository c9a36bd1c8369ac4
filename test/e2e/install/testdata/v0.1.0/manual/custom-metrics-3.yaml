metrics:
  - name: hits
    object: {resource: ingresses.networking.k8s.io}
    prometheus:
      query: sum(rate(ingress_requests_total{namespace="<<namespace>>", ingress="<<name>>"}[2m]))
