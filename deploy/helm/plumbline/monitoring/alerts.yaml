# A Prometheus rule file. The chart's PrometheusRule is made from it.
groups:
  - name: plumbline
    rules:
      - alert: PlumblineAbsent
        expr: absent(plumbline_build_info)
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: No Plumbline replica is being scraped.
          description: Check that its pods run, and that the scrape's token and CA are accepted.

      # This series is kube-apiserver's, which alone knows whether it can reach the adapter.
      - alert: PlumblineAPIUnavailable
        expr: max by (name) (aggregator_unavailable_apiservice{name=~".+[.](external|custom)[.]metrics[.]k8s[.]io"}) == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: kube-apiserver cannot reach {{ $labels.name }}.
          description: Its HPAs are frozen, and no namespace can finish deleting. See kubectl describe apiservice.

      - alert: PlumblineMetricFailing
        expr: |
          max by (metric, scope, resource, hpa_namespace, reason) (plumbline_metric_failing{metric!=""}) > 0
          unless on (metric, scope, resource, hpa_namespace, reason) (
            plumbline_metric_failing{reason="PartialResult"} and on (metric, scope, resource, hpa_namespace) plumbline_metric_doubted
          )
        for: 15m
        labels: {severity: warning, namespace: "{{ $labels.hpa_namespace }}"}
        annotations:
          summary: The metric {{ $labels.metric }} answers {{ $labels.reason }}{{ with $labels.hpa_namespace }} in the namespace {{ . }}{{ end }}.
          description: The HPAs that read it cannot scale down. plumbline doctor -A gives the cause and the fix.

      # A lower bound is withheld while it would lower a workload, and served otherwise. This covers both.
      - alert: PlumblineMetricIncomplete
        expr: max by (metric, scope, resource, hpa_namespace, doubt) (plumbline_metric_doubted) > 0
        for: 15m
        labels: {severity: warning, namespace: "{{ $labels.hpa_namespace }}"}
        annotations:
          summary: Part of the load is missing from the metric {{ $labels.metric }}{{ with $labels.hpa_namespace }} in the namespace {{ . }}{{ end }} ({{ $labels.doubt }}).
          description: The HPAs that read it cannot scale down, and may scale up too little. plumbline doctor -A names what is missing.

      # For a metric that never fails in one way for long enough to raise an alert above.
      - alert: PlumblineMetricUnreliable
        expr: |
          (
              sum by (metric, scope, resource) (rate(plumbline_answers_total{metric!="", reason!~"OK|AtLeast"}[5m]))
            /
              sum by (metric, scope, resource) (rate(plumbline_answers_total{metric!=""}[5m]))
          ) > 0.1
          unless on (metric, scope, resource) ALERTS{alertname=~"PlumblineMetric(Failing|Incomplete)", alertstate="firing"}
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: The metric {{ $labels.metric }} fails {{ $value | humanizePercentage }} of its polls.
          description: Its history in /debug/queries shows the reasons. If it is Stale now and then, raise maxAge.

      - alert: PlumblineUnknownMetric
        expr: max by (hpa_namespace) (plumbline_metric_failing{reason="NotConfigured", metric=""}) > 0
        for: 30m
        labels: {severity: warning, namespace: "{{ $labels.hpa_namespace }}"}
        annotations:
          summary: An HPA{{ with $labels.hpa_namespace }} in the namespace {{ . }}{{ end }} asks for a metric that is not configured.
          description: plumbline doctor -A names the HPA and the metric.

      - alert: PlumblineFallbackInForce
        expr: max by (metric, scope, resource, hpa_namespace) (plumbline_metric_fallback) > 0
        for: 5m
        labels: {severity: warning, namespace: "{{ $labels.hpa_namespace }}"}
        annotations:
          summary: The fallback of the metric {{ $labels.metric }} is in force{{ with $labels.hpa_namespace }} in the namespace {{ . }}{{ end }}.
          description: Its workload no longer follows the load. kubectl describe hpa shows the cause.

      - alert: PlumblineBackendFailing
        expr: |
          (
              sum by (backend) (rate(plumbline_backend_calls_total{reason=~"BackendDenied|BackendThrottled|BackendUnavailable"}[5m]))
            /
              sum by (backend) (rate(plumbline_backend_calls_total[5m]))
          ) > 0.5
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: '{{ $value | humanizePercentage }} of the calls to the backend {{ $labels.backend }} fail.'
          description: The HPAs that depend on it hold their size. The adapter's log has the backend's own cause.

      - alert: PlumblineBackendSlow
        expr: histogram_quantile(0.9, sum by (backend, le) (rate(plumbline_backend_call_duration_seconds_bucket[5m]))) > 2.5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A tenth of the calls to the backend {{ $labels.backend }} take over 2.5 seconds.
          description: At its timeout they become errors. Narrow the slow queries, or raise the timeout.

      - alert: PlumblineConfigReloadFailed
        expr: min by (source) (plumbline_config_last_reload_successful) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Plumbline cannot load {{ $labels.source }}.
          description: Older content is in force, and a pod that restarts would not become ready. Its log says why.

      - alert: PlumblineConfigProblems
        expr: max by (source) (plumbline_config_problems) > 0
        for: 15m
        labels: {severity: info}
        annotations:
          summary: There are mistakes in {{ $labels.source }}.
          description: The faulty metrics answer InvalidConfig. plumbline check and /debug/queries list them.

      - alert: PlumblineCacheFull
        expr: sum(rate(plumbline_cache_lookups_total{result="full"}[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Plumbline's cache has no room for some queries.
          description: Each poll of them waits for the backend. Look in /debug/queries for a caller with many selectors.
