# Requests per second to an Ingress. Under a ServiceMonitor, the label namespace is the controller's
# own, and the Ingress's is exported_namespace. A wildcard host is not counted unless the controller
# has --metrics-per-host=false, and would look idle.
apiVersion: plumbline/v1
backends:
  - name: prom
    prometheus:
      url: http://prometheus.monitoring:9090
metrics:
  - name: ingress-requests
    object: {resource: ingresses.networking.k8s.io}
    prometheus:
      query: >-
        sum(rate(nginx_ingress_controller_requests{exported_namespace="<<namespace>>", ingress="<<name>>"}[2m]))
    # A controller has no series for an Ingress until its first request. That is a zero while every
    # controller is up, and kube-state-metrics knows an Ingress of that name.
    onEmpty: zero
    zeroIf: >-
      min(up{job="ingress-nginx-controller-metrics"}) == 1
      and on () kube_ingress_info{namespace="<<namespace>>", ingress="<<name>>"}
