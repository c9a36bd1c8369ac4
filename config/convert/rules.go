package convert

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	autoscalingv2 "k8s.io/api/autoscaling/v2"

	"github.com/plumbline/plumbline/backends/prometheus"
	"github.com/plumbline/plumbline/config"
	"github.com/plumbline/plumbline/config/compat/prometheusadapter"
	"github.com/plumbline/plumbline/config/internal/strictyaml"
)

// rules converts a bare document or a ConfigMap, which may be prometheus-adapter's.
func (c *converter) rules(ctx context.Context, it *item) {
	documents := []*yaml.Node{it.root}
	if it.kind == configMapKind {
		documents = embedded(it)
	}
	have := func(keys ...string) bool {
		return slices.ContainsFunc(documents, func(root *yaml.Node) bool {
			return slices.ContainsFunc(keys, func(key string) bool { return strictyaml.Find(root, key) != nil })
		})
	}
	hasRules, isNative := have("rules", "externalRules", "resourceRules"), have("backends", "metrics")
	switch {
	case isNative:
		it.lose("its backends and metrics are native already, and may hold secrets, so they are not repeated; keep them beside the output")
	case hasRules:
	case it.kind == configMapKind:
		it.note("passed over, since it holds no rules of prometheus-adapter")
	default:
		it.lose("this is neither a Kubernetes object nor prometheus-adapter's rules")
	}
	// The rules of one file are read together, since a later one wins a name from an earlier one.
	if hasRules && !c.rulesRead[it.input] {
		c.rulesRead[it.input] = true
		c.convertRules(ctx, it)
	}
}

// embedded returns the documents in a ConfigMap's data.
func embedded(it *item) (documents []*yaml.Node) {
	data := strictyaml.Find(it.root, "data")
	if data == nil {
		return nil
	}
	entries, _ := strictyaml.Pairs(data)
	for _, entry := range entries {
		roots, mistake := strictyaml.Parse([]byte(entry.Value.Value), config.FileLimits)
		if mistake != nil && strings.Contains(entry.Value.Value, "seriesQuery") {
			it.lose("data.%s, line %d: %s", entry.Key, mistake.Line, mistake.Message)
		}
		documents = append(documents, roots...)
	}
	return documents
}

func (c *converter) convertRules(ctx context.Context, it *item) {
	options := c.Rules
	options.SelectorKeys = func(metric string) []string { return c.selectorKeys[strings.ToLower(metric)] }
	converted, err := prometheusadapter.Convert(ctx, it.input.Name, it.input.Data, options)
	if problems, ok := errors.AsType[config.Unreadable](err); ok {
		it.report(true, problems)
		return
	} else if err != nil {
		it.lose("%v", err)
		return
	}
	backend := config.BackendSpec{Prometheus: &prometheus.Settings{URL: unknownServer}}
	if converted.Backend != nil {
		backend.Prometheus = converted.Backend.Prometheus
	} else if len(converted.Metrics) > 0 {
		it.note("the address of Prometheus is not in the rules; give --prometheus-url, or replace %s in the output", unknownServer)
	}
	for _, metric := range converted.Metrics {
		if metric.Backend == "" || metric.Backend == prometheusadapter.BackendName {
			c.add(it, "metric "+metric.Name+": ", backend, metric)
		} else {
			it.lose("metric %s: its rule names the backend %q, which is not in the output; keep the rule", metric.Name, metric.Backend)
		}
	}
	it.report(true, converted.Lost)
	it.report(false, converted.Notes)
}

// noteSelectors learns from an HPA which keys the metrics of rules must accept.
func (c *converter) noteSelectors(it *item) {
	if it.kind != hpaKind {
		return
	}
	// Its faults are reported when its turn comes.
	hpa, ok := decodeHPA(new(*it))
	if !ok {
		return
	}
	for _, entry := range hpa.Spec.Metrics {
		var id autoscalingv2.MetricIdentifier
		switch {
		case entry.External != nil:
			id = entry.External.Metric
		case entry.Object != nil:
			id = entry.Object.Metric
		case entry.Pods != nil:
			id = entry.Pods.Metric
		}
		if id.Selector == nil {
			continue
		}
		name := strings.ToLower(id.Name)
		c.selectorKeys[name] = slices.AppendSeq(c.selectorKeys[name], maps.Keys(id.Selector.MatchLabels))
		for _, term := range id.Selector.MatchExpressions {
			c.selectorKeys[name] = append(c.selectorKeys[name], term.Key)
		}
	}
}
