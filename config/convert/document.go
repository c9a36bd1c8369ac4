package convert

import (
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/plumbline/plumbline/backends/message"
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
	_, known := c.backendNames[strictyaml.Digest(backend)]
	verbatim := metric.Prometheus != nil && !metric.Prometheus.Verbatim && isOtherDialect(metric.Prometheus.Query)
	if verbatim {
		metric.Prometheus.Verbatim = true
	}
	switch problems := validate(backend, metric); {
	case len(problems) > 0:
		it.Lose("%s%s (the metric is left out)", part, problems[0].Message)
	case c.names.have(metric):
		it.Lose("%sthere already is a metric named %q (this one is left out)", part, metric.Name)
	case len(c.document.Metrics) == config.MaxMetrics, !known && len(c.document.Backends) == config.MaxBackends:
		it.Lose("%sa configuration holds at most %d metrics and %d backends (the metric is left out)", part, config.MaxMetrics, config.MaxBackends)
	default:
		if verbatim {
			_, err := promQL.ParseExpr(metric.Prometheus.Query)
			it.Lose("%sthe query is not PromQL (%s), so it has prometheus.verbatim, and the age of its samples is not checked; "+
				"if it is MetricsQL, add a validIf, and if it has a slip, correct it", part, message.Clip(err.Error(), 200))
		}
		metric.Backend = c.addBackend(it, backend)
		c.document.Metrics = append(c.document.Metrics, metric)
		c.names.add(metric)
		return true
	}
	return false
}

func validate(backend config.BackendSpec, metric config.MetricSpec) []config.Problem {
	backend.Name, metric.Backend = "trial", "trial"
	trial := config.NewStore()
	trial.Set("", "", config.Content{Backends: []config.BackendDeclaration{{Spec: backend}}, Metrics: []config.Declaration{{Spec: metric}}})
	return trial.Catalog().Problems()
}

// addBackend returns the name of a valid backend, and adds it if the document has none with its settings.
func (c *converter) addBackend(it *item, backend config.BackendSpec) string {
	digest := strictyaml.Digest(backend)
	if _, known := c.backendNames[digest]; !known {
		backend.Name = c.freeBackendName(backend)
		backend = withoutSecrets(it, backend, c.SecretsDir)
		c.document.Backends, c.backendNames[digest] = append(c.document.Backends, backend), backend.Name
		if backend.Prometheus != nil {
			noteAddress(it, backend.Prometheus.URL)
		}
	}
	return c.backendNames[digest]
}

// noteAddress points out a URL, already without secrets, that may lead elsewhere from Plumbline's pods.
func noteAddress(it *item, address string) {
	switch parsed, err := url.Parse(address); {
	case err != nil:
	case strings.Contains(address, "$"):
		it.Note("%s seems to hold a variable, which is not filled in", address)
	case parsed.Hostname() == "localhost" || net.ParseIP(parsed.Hostname()).IsLoopback():
		it.Note("from the adapter, %s is its own pod; write an address that it can reach", address)
	case !strings.ContainsAny(parsed.Hostname(), ".:"):
		it.Note("%s is looked up in the adapter's namespace; if the Service is in another, write %s.NAMESPACE", address, parsed.Hostname())
	}
}

func (c *converter) freeBackendName(backend config.BackendSpec) string {
	base := "prometheus"
	if backend.CloudWatch != nil {
		base = "cloudwatch"
	}
	name := base
	for n := 2; slices.ContainsFunc(c.document.Backends, func(b config.BackendSpec) bool { return b.Name == name }); n++ {
		name = base + "-" + strconv.Itoa(n)
	}
	return name
}
