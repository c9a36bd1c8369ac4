package telemetry

import (
	"strings"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/plumbline/plumbline/adapter"
)

var (
	answersDesc = perMetric("plumbline_answers_total",
		"Answers by reason, which is OK for an exact value, AtLeast for a lower bound and Fallback for the synthetic one.", "reason")
	valueDesc    = perMetric("plumbline_metric_value", "The real value that was last served. Absent while every request fails.")
	ageDesc      = perMetric("plumbline_metric_sample_age_seconds", "The age of the oldest sample behind the last answers, when they were served.")
	failingDesc  = perMetric("plumbline_metric_failing", "Distinct requests whose last answer was this failure.", "reason", "hpa_namespace")
	doubtedDesc  = perMetric("plumbline_metric_doubted", "Distinct requests whose last value was a lower bound, served or withheld.", "doubt", "hpa_namespace")
	fallbackDesc = perMetric("plumbline_metric_fallback", "Distinct requests whose fallback is lifting or holding a workload.", "state", "hpa_namespace")

	loadedDesc   = perSource("plumbline_config_last_reload_successful", "1 if the source's last load succeeded. At 0, older content is in force.")
	loadedAtDesc = perSource("plumbline_config_last_reload_success_timestamp_seconds", "When the source last loaded.")
	metricsDesc  = perSource("plumbline_config_metrics", "Metrics that the source defines.")
	problemsDesc = perSource("plumbline_config_problems", "Mistakes in the source's content.")

	entriesDesc = prometheus.NewDesc("plumbline_cache_entries", "Queries in the cache.", nil, nil)
	buildDesc   = prometheus.NewDesc("plumbline_build_info", "Always 1.", []string{"version"}, nil)
)

func perMetric(name, help string, more ...string) *prometheus.Desc {
	return prometheus.NewDesc(name, help, append([]string{"metric", "scope", "resource"}, more...), nil)
}

func perSource(name, help string) *prometheus.Desc {
	return prometheus.NewDesc(name, help, []string{"source"}, nil)
}

// state reads the engine at each scrape, so that no gauge outlives what it describes.
type state struct {
	answers *answers
	engine  *adapter.Engine
	version string
}

func (*state) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{
		answersDesc, valueDesc, ageDesc, failingDesc, doubtedDesc, fallbackDesc,
		loadedDesc, loadedAtDesc, metricsDesc, problemsDesc, entriesDesc, buildDesc,
	} {
		out <- desc
	}
}

func (s *state) Collect(out chan<- prometheus.Metric) {
	to := sink(out)
	to.gauge(buildDesc, 1, s.version)
	to.gauge(entriesDesc, float64(s.engine.CacheEntries()))
	for _, source := range s.engine.Store().Status() {
		loaded := 0.0
		if !source.LoadedAt.IsZero() {
			to.gauge(loadedAtDesc, float64(source.LoadedAt.Unix()), source.Name)
			if source.Error == "" {
				loaded = 1
			}
		}
		to.gauge(loadedDesc, loaded, source.Name)
		to.gauge(metricsDesc, float64(source.Metrics), source.Name)
		to.gauge(problemsDesc, float64(len(source.Problems)), source.Name)
	}
	s.answers.collect(to)
	collectRequests(to, s.engine)
}

type sink chan<- prometheus.Metric

func (s sink) gauge(desc *prometheus.Desc, value float64, labels ...string) {
	s.send(desc, prometheus.GaugeValue, value, labels...)
}

func (s sink) send(desc *prometheus.Desc, kind prometheus.ValueType, value float64, labels ...string) {
	for i, text := range labels {
		labels[i] = strings.ToValidUTF8(text, "?") // A file's name may be any bytes.
	}
	s <- prometheus.MustNewConstMetric(desc, kind, value, labels...)
}
