package convert

import (
	"slices"
	"strconv"
	"strings"

	"github.com/plumbline/plumbline/config"
	"github.com/plumbline/plumbline/config/internal/strictyaml"
)

// unknownServer stands in for an address that the input does not have. It never resolves.
const unknownServer = "http://prometheus.invalid"

// metricName is what an HPA asks for.
type metricName struct{ resource, name string }

// readers holds, for each name, the namespaces that have a metric of it. Empty stands for all.
type readers map[metricName]map[string]bool

func identify(metric config.MetricSpec) (name metricName, namespace string) {
	name = metricName{name: strings.ToLower(metric.Name)}
	if metric.Object != nil {
		name = metricName{metric.Object.Resource, metric.Name}
	}
	return name, strings.Join(metric.Namespaces, ",")
}

func (r readers) add(metric config.MetricSpec) {
	name, namespace := identify(metric)
	if r[name] == nil {
		r[name] = map[string]bool{}
	}
	r[name][namespace] = true
}

// have reports whether some namespace could read both this metric and an earlier one of its name.
func (r readers) have(metric config.MetricSpec) bool {
	name, namespace := identify(metric)
	return r[name][namespace] || r[name][""] || namespace == "" && len(r[name]) > 0
}

// rename gives a metric whose name is made up one that is free, and that an HPA can ask for.
func (c *converter) rename(metric *config.MetricSpec) {
	base := strings.NewReplacer("/", "-", "%", "-").Replace(metric.Name)
	metric.Name = base
	for n := 2; c.names.have(*metric); n++ {
		metric.Name = base + "-" + strconv.Itoa(n)
	}
}

// add puts a metric and its backend into the document, unless plumbline check would refuse them.
// Part says where in the item they come from, and ends in a colon and a space if it is not empty.
func (c *converter) add(it *item, part string, backend config.BackendSpec, metric config.MetricSpec) bool {
	digest := strictyaml.Digest(backend)
	name, known := c.backendNames[digest]
	if backend.Name = name; !known {
		backend.Name = c.freeBackendName(backend)
	}
	metric.Backend = backend.Name
	trial := config.NewStore()
	trial.Set("", "", config.Content{Backends: []config.BackendDeclaration{{Spec: backend}}, Metrics: []config.Declaration{{Spec: metric}}})
	switch problems := trial.Catalog().Problems(); {
	case len(problems) > 0:
		it.lose("%s%s (the metric is left out)", part, problems[0].Message)
	case c.names.have(metric):
		it.lose("%sthere already is a metric named %q (this one is left out)", part, metric.Name)
	case len(c.Document.Metrics) == config.MaxMetrics, !known && len(c.Document.Backends) == config.MaxBackends:
		it.lose("%sa configuration holds at most %d metrics and %d backends (the metric is left out)", part, config.MaxMetrics, config.MaxBackends)
	default:
		if !known {
			backend = withoutSecrets(it, backend, c.SecretsDir)
			c.Document.Backends, c.backendNames[digest] = append(c.Document.Backends, backend), backend.Name
		}
		c.Document.Metrics = append(c.Document.Metrics, metric)
		c.names.add(metric)
		return true
	}
	return false
}

func (c *converter) freeBackendName(backend config.BackendSpec) string {
	base := "prometheus"
	if backend.CloudWatch != nil {
		base = "cloudwatch"
	}
	name := base
	for n := 2; slices.ContainsFunc(c.Document.Backends, func(b config.BackendSpec) bool { return b.Name == name }); n++ {
		name = base + "-" + strconv.Itoa(n)
	}
	return name
}
