# Run with: promtool test rules alerts_test.yaml
rule_files: [alerts.yaml]
evaluation_interval: 1m

tests:
  - name: a healthy adapter, with a brief outage and a mistyped request, fires nothing
    interval: 1m
    input_series:
      - {series: 'plumbline_build_info{instance="a"}', values: 1x60}
      - {series: 'plumbline_build_info{instance="b"}', values: 1x10 stale}
      - {series: 'aggregator_unavailable_apiservice{name="v1beta1.external.metrics.k8s.io"}', values: 0x10 1 1 0x47}
      - {series: 'aggregator_unavailable_apiservice{name="v1beta1.metrics.k8s.io"}', values: 1x60}
      - {series: 'plumbline_answers_total{metric="queue", reason="OK"}', values: 0+4x20 80 80 84+4x37}
      - {series: 'plumbline_answers_total{metric="queue", reason="BackendUnavailable"}', values: 0x20 4 8x38}
      - {series: 'plumbline_metric_failing{metric="queue", reason="BackendUnavailable"}', values: _x21 1 1 stale}
      - {series: 'plumbline_metric_failing{reason="NotConfigured"}', values: 1x10 stale}
      - {series: 'plumbline_metric_doubted{metric="queue", doubt="RangeNotFilled"}', values: _x23 1x5 stale}
      - {series: 'plumbline_metric_fallback{metric="queue", state="holding"}', values: _x22 1 stale}
      - {series: 'plumbline_backend_calls_total{backend="prom", reason="OK"}', values: 0+4x20 80 80 84+4x37}
      - {series: 'plumbline_backend_calls_total{backend="prom", reason="BackendUnavailable"}', values: 0x20 4 8x38}
      - {series: 'plumbline_backend_call_duration_seconds_bucket{backend="prom", le="2.5"}', values: 0+95x60}
      - {series: 'plumbline_backend_call_duration_seconds_bucket{backend="prom", le="5"}', values: 0+100x60}
      - {series: 'plumbline_backend_call_duration_seconds_bucket{backend="prom", le="+Inf"}', values: 0+100x60}
      - {series: 'plumbline_config_last_reload_successful{source="config.yaml"}', values: 1x30 0 0 1x27}
      - {series: 'plumbline_config_problems{source="config.yaml"}', values: 0x30 2 2 0x27}
      - {series: 'plumbline_cache_lookups_total{result="hit"}', values: 0+4x60}
      - {series: 'plumbline_cache_lookups_total{result="full"}', values: 3x60}
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS{alertstate="firing"}[1h])', eval_time: 60m, exp_samples: []}

  - name: the last replica is gone
    interval: 1m
    input_series:
      - {series: 'plumbline_build_info{instance="a"}', values: 1x4 stale}
    alert_rule_test:
      - {alertname: PlumblineAbsent, eval_time: 14m}
      - alertname: PlumblineAbsent
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No Plumbline replica is being scraped.
              description: Check that its pods run, and that the scrape's token and CA are accepted.

  - name: one kube-apiserver of two cannot reach the adapter
    interval: 1m
    input_series:
      - {series: 'aggregator_unavailable_apiservice{name="v1beta2.custom.metrics.k8s.io", instance="a"}', values: 1x10}
      - {series: 'aggregator_unavailable_apiservice{name="v1beta2.custom.metrics.k8s.io", instance="b"}', values: 0x10}
    alert_rule_test:
      - {alertname: PlumblineAPIUnavailable, eval_time: 4m}
      - alertname: PlumblineAPIUnavailable
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical, name: v1beta2.custom.metrics.k8s.io}
            exp_annotations:
              summary: kube-apiserver cannot reach v1beta2.custom.metrics.k8s.io.
              description: Its HPAs are frozen, and no namespace can finish deleting. See kubectl describe apiservice.

  - name: a metric that keeps failing on both replicas is one alert, and ends with the failure
    interval: 1m
    input_series:
      - {series: 'plumbline_metric_failing{metric="queue", scope="shop", reason="Stale", instance="a"}', values: 1x40 stale}
      - {series: 'plumbline_metric_failing{metric="queue", scope="shop", reason="Stale", instance="b"}', values: 1x40 stale}
      - {series: 'plumbline_answers_total{metric="queue", scope="shop", reason="Stale"}', values: 0+4x40 160x9}
      - {series: 'plumbline_answers_total{metric="queue", scope="shop", reason="OK"}', values: 0x40 4+4x9}
    alert_rule_test:
      - {alertname: PlumblineMetricFailing, eval_time: 14m}
      - alertname: PlumblineMetricFailing
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, metric: queue, scope: shop, reason: Stale}
            exp_annotations:
              summary: The metric queue answers Stale.
              description: The HPAs that read it cannot scale down. plumbline doctor -A gives the cause and the fix.
      - {alertname: PlumblineMetricUnreliable, eval_time: 40m}
      - {alertname: PlumblineMetricFailing, eval_time: 42m}
      - {alertname: PlumblineMetricUnreliable, eval_time: 42m}

  - name: a replica that starts during an outage names each namespace whose HPA is stuck
    interval: 1m
    input_series:
      - {series: 'plumbline_metric_failing{metric="queue", reason="BackendUnavailable", hpa_namespace="shop", namespace="plumbline"}', values: _ 1x20}
      - {series: 'plumbline_metric_failing{metric="queue", reason="BackendUnavailable", hpa_namespace="mail", namespace="plumbline"}', values: _ 1x20}
      - {series: 'plumbline_backend_calls_total{backend="prom", reason="OK"}', values: 0x20}
      - {series: 'plumbline_backend_calls_total{backend="prom", reason="BackendUnavailable"}', values: 0+4x20}
    alert_rule_test:
      - alertname: PlumblineBackendFailing
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: critical, backend: prom}
            exp_annotations:
              summary: 100% of the calls to the backend prom fail.
              description: The HPAs that depend on it hold their size. The adapter's log has the backend's own cause.
      - alertname: PlumblineMetricFailing
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, metric: queue, reason: BackendUnavailable, hpa_namespace: shop, namespace: shop}
            exp_annotations:
              summary: The metric queue answers BackendUnavailable in the namespace shop.
              description: The HPAs that read it cannot scale down. plumbline doctor -A gives the cause and the fix.
          - exp_labels: {severity: warning, metric: queue, reason: BackendUnavailable, hpa_namespace: mail, namespace: mail}
            exp_annotations:
              summary: The metric queue answers BackendUnavailable in the namespace mail.
              description: The HPAs that read it cannot scale down. plumbline doctor -A gives the cause and the fix.

  - name: a doubt that lasts is one alert, whether its bound is served or withheld
    interval: 1m
    input_series:
      - {series: 'plumbline_metric_doubted{metric="rps", doubt="TargetsDown", hpa_namespace="shop"}', values: 1x50 stale}
      - {series: 'plumbline_metric_failing{metric="rps", reason="PartialResult", hpa_namespace="shop"}', values: _x8 1x42 stale}
      - {series: 'plumbline_answers_total{metric="rps", reason="AtLeast"}', values: 0+4x8 32x44}
      - {series: 'plumbline_answers_total{metric="rps", reason="PartialResult"}', values: 0x8 4+4x44}
    alert_rule_test:
      - {alertname: PlumblineMetricIncomplete, eval_time: 14m}
      - alertname: PlumblineMetricIncomplete
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, metric: rps, doubt: TargetsDown, hpa_namespace: shop, namespace: shop}
            exp_annotations:
              summary: Part of the load is missing from the metric rps in the namespace shop (TargetsDown).
              description: The HPAs that read it cannot scale down, and may scale up too little. plumbline doctor -A names what is missing.
      - {alertname: PlumblineMetricFailing, eval_time: 45m}
      - {alertname: PlumblineMetricUnreliable, eval_time: 45m}
      - {alertname: PlumblineMetricIncomplete, eval_time: 52m}

  - name: a reply that the backend marks as partial is a failure, and no doubt
    interval: 1m
    input_series:
      - {series: 'plumbline_metric_failing{metric="rps", reason="PartialResult"}', values: 1x20}
    alert_rule_test:
      - alertname: PlumblineMetricFailing
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, metric: rps, reason: PartialResult}
            exp_annotations:
              summary: The metric rps answers PartialResult.
              description: The HPAs that read it cannot scale down. plumbline doctor -A gives the cause and the fix.

  - name: a metric fails every fourth poll, and another every twentieth
    interval: 1m
    input_series:
      - {series: 'plumbline_answers_total{metric="queue", reason="OK"}', values: 0+3x40}
      - {series: 'plumbline_answers_total{metric="queue", reason="Stale"}', values: 0+1x40}
      - {series: 'plumbline_answers_total{metric="jobs", reason="OK"}', values: 0+19x40}
      - {series: 'plumbline_answers_total{metric="jobs", reason="Stale"}', values: 0+1x40}
    alert_rule_test:
      - {alertname: PlumblineMetricUnreliable, eval_time: 30m}
      - alertname: PlumblineMetricUnreliable
        eval_time: 31m
        exp_alerts:
          - exp_labels: {severity: warning, metric: queue}
            exp_annotations:
              summary: The metric queue fails 25% of its polls.
              description: Its history in /debug/queries shows the reasons. If it is Stale now and then, raise maxAge.

  - name: an HPA keeps asking for an unknown name
    interval: 1m
    input_series:
      - {series: 'plumbline_metric_failing{reason="NotConfigured", hpa_namespace="shop"}', values: 1x40}
      - {series: 'plumbline_answers_total{reason="NotConfigured"}', values: 0+4x40}
    alert_rule_test:
      - {alertname: PlumblineUnknownMetric, eval_time: 29m}
      - alertname: PlumblineUnknownMetric
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, hpa_namespace: shop, namespace: shop}
            exp_annotations:
              summary: An HPA in the namespace shop asks for a metric that is not configured.
              description: plumbline doctor -A names the HPA and the metric.
      - {alertname: PlumblineMetricFailing, eval_time: 40m}
      - {alertname: PlumblineMetricUnreliable, eval_time: 40m}

  - name: a fallback lifts a workload and then holds it
    interval: 1m
    input_series:
      - {series: 'plumbline_metric_fallback{metric="queue", state="lifting", hpa_namespace="shop"}', values: 1 1 stale}
      - {series: 'plumbline_metric_fallback{metric="queue", state="holding", hpa_namespace="shop"}', values: _ _ 1x10}
    alert_rule_test:
      - {alertname: PlumblineFallbackInForce, eval_time: 4m}
      - alertname: PlumblineFallbackInForce
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, metric: queue, hpa_namespace: shop, namespace: shop}
            exp_annotations:
              summary: The fallback of the metric queue is in force in the namespace shop.
              description: Its workload no longer follows the load. kubectl describe hpa shows the cause.

  - name: one backend throttles, and another only refuses bad queries
    interval: 1m
    input_series:
      - {series: 'plumbline_backend_calls_total{backend="aws", reason="OK"}', values: 0+1x10}
      - {series: 'plumbline_backend_calls_total{backend="aws", reason="BackendThrottled"}', values: 0+3x10}
      - {series: 'plumbline_backend_calls_total{backend="prom", reason="BadQuery"}', values: 0+4x10}
    alert_rule_test:
      - {alertname: PlumblineBackendFailing, eval_time: 5m}
      - alertname: PlumblineBackendFailing
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: critical, backend: aws}
            exp_annotations:
              summary: 75% of the calls to the backend aws fail.
              description: The HPAs that depend on it hold their size. The adapter's log has the backend's own cause.

  - name: a fifth of a backend's calls are slow
    interval: 1m
    input_series:
      - {series: 'plumbline_backend_call_duration_seconds_bucket{backend="prom", le="2.5"}', values: 0+80x20}
      - {series: 'plumbline_backend_call_duration_seconds_bucket{backend="prom", le="5"}', values: 0+100x20}
      - {series: 'plumbline_backend_call_duration_seconds_bucket{backend="prom", le="+Inf"}', values: 0+100x20}
    alert_rule_test:
      - {alertname: PlumblineBackendSlow, eval_time: 15m}
      - alertname: PlumblineBackendSlow
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, backend: prom}
            exp_annotations:
              summary: A tenth of the calls to the backend prom take over 2.5 seconds.
              description: At its timeout they become errors. Narrow the slow queries, or raise the timeout.

  - name: one replica cannot reload the file, and teams have made mistakes
    interval: 1m
    input_series:
      - {series: 'plumbline_config_last_reload_successful{source="config.yaml", instance="a"}', values: 0x20}
      - {series: 'plumbline_config_last_reload_successful{source="config.yaml", instance="b"}', values: 1x20}
      - {series: 'plumbline_config_problems{source="config.yaml"}', values: 0x20}
      - {series: 'plumbline_config_problems{source="team ConfigMaps"}', values: 2x20}
    alert_rule_test:
      - {alertname: PlumblineConfigReloadFailed, eval_time: 4m}
      - alertname: PlumblineConfigReloadFailed
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, source: config.yaml}
            exp_annotations:
              summary: Plumbline cannot load config.yaml.
              description: Older content is in force, and a pod that restarts would not become ready. Its log says why.
      - {alertname: PlumblineConfigProblems, eval_time: 14m}
      - alertname: PlumblineConfigProblems
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: info, source: team ConfigMaps}
            exp_annotations:
              summary: There are mistakes in team ConfigMaps.
              description: The faulty metrics answer InvalidConfig. plumbline check and /debug/queries list them.

  - name: polls keep finding the cache full
    interval: 1m
    input_series:
      - {series: 'plumbline_cache_lookups_total{result="full"}', values: 0+4x20}
    alert_rule_test:
      - {alertname: PlumblineCacheFull, eval_time: 15m}
      - alertname: PlumblineCacheFull
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Plumbline's cache has no room for some queries.
              description: Each poll of them waits for the backend. Look in /debug/queries for a caller with many selectors.
