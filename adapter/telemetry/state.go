package telemetry

import (
	"maps"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/plumbline/plumbline/adapter"
	"github.com/plumbline/plumbline/config"
)

var (
	answersDesc = perMetric("plumbline_answers_total",
		"Answers by reason, which is OK for a real value and Fallback for the synthetic one.", "reason")
	valueDesc    = perMetric("plumbline_metric_value", "The real value that was last served. Absent while every request fails.")
	ageDesc      = perMetric("plumbline_metric_sample_age_seconds", "The age of the oldest sample behind the last answers, when they were served.")
	failingDesc  = perMetric("plumbline_metric_failing", "Distinct requests whose last answer was this failure.", "reason")
	fallbackDesc = perMetric("plumbline_metric_fallback", "Distinct requests whose fallback is lifting or holding a workload.", "state")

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
	counts  *Telemetry
	engine  *adapter.Engine
	version string
}

func (*state) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{
		answersDesc, valueDesc, ageDesc, failingDesc, fallbackDesc,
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

	s.counts.mu.Lock()
	answers := maps.Clone(s.counts.answers)
	s.counts.mu.Unlock()
	for key, count := range answers {
		to.send(answersDesc, prometheus.CounterValue, float64(count), key.Name, key.Scope, key.Resource, key.reason)
	}
	collectRecords(to, s.engine.Records())
}

// served sums up the requests for one metric that have a real value.
type served struct {
	at    time.Time
	value float64
	age   time.Duration
}

func collectRecords(to sink, records []*adapter.Record) {
	values := map[config.Identity]served{}
	failing, fallbacks := map[answer]float64{}, map[answer]float64{}
	for _, polled := range records {
		record := &polled.Latest
		var id config.Identity
		if record.Definition != nil {
			id = record.Definition.Identity
		}
		if record.Fallback != "" {
			fallbacks[answer{id, string(record.Fallback)}]++
		}
		if record.Err != nil {
			failing[answer{id, string(record.Reason())}]++
			continue
		}
		value, _ := record.Value()
		latest := values[id]
		latest.age = max(latest.age, record.Age(value)-time.Since(record.AskedAt))
		if record.AskedAt.After(latest.at) {
			latest.at, latest.value = record.AskedAt, value.Number
		}
		values[id] = latest
	}
	for id, latest := range values {
		to.gauge(valueDesc, latest.value, id.Name, id.Scope, id.Resource)
		to.gauge(ageDesc, latest.age.Seconds(), id.Name, id.Scope, id.Resource)
	}
	for key, count := range failing {
		to.gauge(failingDesc, count, key.Name, key.Scope, key.Resource, key.reason)
	}
	for key, count := range fallbacks {
		to.gauge(fallbackDesc, count, key.Name, key.Scope, key.Resource, key.reason)
	}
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
