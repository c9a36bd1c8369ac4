package convert

import (
	"context"
	"errors"
	"maps"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/plumbline/plumbline/backends/prometheus"
	"github.com/plumbline/plumbline/config"
	"github.com/plumbline/plumbline/config/compat/prometheusadapter"
	"github.com/plumbline/plumbline/config/internal/strictyaml"
	"github.com/plumbline/plumbline/config/manifest"
)

// mentionsRule tells prometheus-adapter's ConfigMap from the others that have a key called rules.
var mentionsRule = regexp.MustCompile(`seriesQuery|metricsQuery|containerQuery`)

var ruleSections = []string{"rules", "externalRules", "resourceRules"}

// rules converts a bare document or a ConfigMap, which may be prometheus-adapter's.
func (c *converter) rules(ctx context.Context, it *item) {
	if c.release != nil && c.release.Reads(it.Object) {
		return
	}
	documents := []*yaml.Node{it.Root}
	hasRules := slices.ContainsFunc(ruleSections, func(key string) bool { return strictyaml.Find(it.Root, key) != nil })
	if it.Kind != "" {
		documents, hasRules = embedded(it)
	}
	switch {
	case slices.ContainsFunc(documents, prometheusadapter.IsNative):
		it.Lose("its backends and metrics are native already, and may hold secrets, so they are not repeated; keep them beside the output")
	case hasRules && slices.ContainsFunc(documents, rulesHavePlaceholder):
		it.Lose("its rules have a template or a variable, which is not filled in; render the file first, or export the ConfigMap from the cluster")
	case hasRules:
	case it.Kind != "":
		it.Note("passed over, since it holds no rules of prometheus-adapter")
	default:
		it.Lose("this is neither a Kubernetes object nor prometheus-adapter's rules or values")
	}
	// The rules of one file are read together, since a later one wins a name from an earlier one.
	if hasRules && !c.rulesRead[it.input] {
		c.rulesRead[it.input] = true
		c.convertRules(ctx, it)
	}
}

// embedded returns the documents in a ConfigMap's data that can be read, and whether any text has rules.
func embedded(it *item) (documents []*yaml.Node, hasRules bool) {
	data := strictyaml.Find(it.Root, "data")
	if data == nil {
		return nil, false
	}
	entries, _ := strictyaml.Pairs(data)
	for _, entry := range entries {
		roots, _ := strictyaml.Parse([]byte(entry.Value.Value), config.FileLimits)
		documents = append(documents, roots...)
		// A ConfigMap that lacks the | after its key has a mapping here, which the rules' reader explains.
		hasRules = hasRules || mentionsRule.MatchString(entry.Value.Value) || strictyaml.Find(entry.Value, "rules") != nil
	}
	return documents, hasRules
}

// learnFlags takes the address of Prometheus from prometheus-adapter's Deployment, unless it is known,
// and reports whether the item is that Deployment.
func (c *converter) learnFlags(it *item) bool {
	var pod struct {
		Containers []struct {
			Command []string `yaml:"command"`
			Args    []string `yaml:"args"`
		} `yaml:"containers"`
	}
	if node := strictyaml.Find(it.Root, "spec", "template", "spec"); node == nil || c.Rules.Flags.URL != "" || len(strictyaml.DecodeKnown(node, &pod)) > 0 {
		return false
	}
	for _, container := range pod.Containers {
		flags, _, err := prometheusadapter.ParseArgs(slices.Concat(container.Command, container.Args))
		if flags.URL == "" {
			continue
		}
		if err == nil {
			_, err = flags.Backend()
		}
		if err != nil {
			it.Lose("%v; give the flags for Prometheus to convert itself", err)
		} else {
			c.Rules.Flags = flags
			it.Note("its --prometheus-* flags become the backend of the rules")
		}
		return true
	}
	return false
}

func (c *converter) convertRules(ctx context.Context, it *item) {
	options := c.Rules
	options.SelectorKeys = func(metric string) []string { return c.selectorKeys[strings.ToLower(metric)] }
	converted, err := prometheusadapter.Convert(ctx, it.input.Name, it.input.Data, options)
	if problems, ok := errors.AsType[config.Unreadable](err); ok {
		it.report(true, problems)
		return
	} else if err != nil {
		it.Lose("%v", err)
		return
	}
	backend := config.BackendSpec{Prometheus: &prometheus.Settings{URL: unknownServer}}
	if converted.Backend != nil {
		backend.Prometheus = converted.Backend.Prometheus
	} else if len(converted.Metrics) > 0 || converted.ResourceRules != nil {
		it.Note("the address of Prometheus is not in the rules; give --prometheus-url, or replace %s in the output", unknownServer)
	}
	for _, metric := range converted.Metrics {
		if metric.Backend == "" || metric.Backend == prometheusadapter.BackendName {
			part := "metric " + metric.Name + ": "
			if metric.Object != nil {
				part = "metric " + metric.Name + " of " + metric.Object.Resource + ": "
			}
			reduceSeveral(it, part, &metric)
			c.add(it, part, backend, metric)
		} else {
			it.Lose("metric %s: its rule names the backend %q, which is not in the output; keep the rule", metric.Name, metric.Backend)
		}
	}
	if converted.ResourceRules != nil {
		c.document.ResourceRules = strictyaml.Copy(converted.ResourceRules)
		c.addBackend(it, backend)
	}
	it.report(true, converted.Lost)
	it.report(false, converted.Notes)
}

// learnSelectors finds in an HPA the keys that the metrics of rules must accept.
func (c *converter) learnSelectors(it *item) {
	if it.Kind != manifest.HPAKind {
		return
	}
	hpa, problems := it.HPA()
	if problems != nil {
		return // They are reported when the HPA is converted.
	}
	for _, entry := range hpa.Spec.Metrics {
		id := identifier(entry)
		if id == nil || id.Selector == nil {
			continue
		}
		name := strings.ToLower(id.Name)
		c.selectorKeys[name] = slices.AppendSeq(c.selectorKeys[name], maps.Keys(id.Selector.MatchLabels))
		for _, term := range id.Selector.MatchExpressions {
			c.selectorKeys[name] = append(c.selectorKeys[name], term.Key)
		}
	}
}
