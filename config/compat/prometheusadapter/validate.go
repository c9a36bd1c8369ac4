package prometheusadapter

import (
	"fmt"
	"slices"
	"strings"

	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/backends/message"
	"github.com/plumbline/plumbline/backends/prometheus"
	"github.com/plumbline/plumbline/config"
)

// offlineBackend is a backend for metrics that are validated, but never evaluated.
func offlineBackend() config.BackendDeclaration {
	return config.BackendDeclaration{
		Spec: config.BackendSpec{Name: BackendName, Prometheus: &prometheus.Settings{URL: "http://prometheus.invalid"}},
		Rank: config.Imported,
	}
}

// problemsInCatalog returns the problems that a declaration would have in a catalog with its backend.
func problemsInCatalog(d config.Declaration) []config.Problem {
	d.Spec.Backend = ""
	trial := config.NewStore()
	trial.Set("", "", config.Content{Backends: []config.BackendDeclaration{offlineBackend()}, Metrics: []config.Declaration{d}})
	return trial.Catalog().Problems()
}

// validate defines one made-up metric of the rule, so that the mistakes in its queries and its
// policy are found without a server, and are reported once.
func (r *rule) validate() {
	m := r.exampleMetric()
	d := config.Declaration{Spec: m.spec(), Rank: config.Imported, Place: r.place, Import: &config.Import{
		Kind: backendKind,
		Compile: func(options backends.Options) (backends.Template, []backends.Problem) {
			// A selector's value may be meant as a word or as a number.
			problems := r.try(m, "x", options)
			if len(problems) > 0 && len(r.try(m, "1", options)) == 0 {
				problems = nil
			}
			return &lazyTemplate{metric: m, options: options}, problems
		},
	}}
	for _, problem := range problemsInCatalog(d) {
		problem.Metric = ""
		r.problems = append(r.problems, problem)
	}
}

func (r *rule) exampleMetric() metric {
	m := metric{rule: r, name: "metric", series: "series"}
	if series := r.listedSeries(); len(series) > 0 {
		m.series = series[0]
	}
	labels := r.labelling(builtIn)
	if labels[namespaces] != nil && r.namespaced() {
		m.namespaceLabel = labels[namespaces][0]
	}
	if !r.external {
		resources := labels.resources()
		m.resource = resources[max(0, slices.IndexFunc(resources, func(resource string) bool { return resource != namespaces }))]
		if labels[pods] != nil {
			m.resource = pods
		}
		m.label = labels[m.resource][0]
	}
	return m
}

// try compiles the queries for a request whose selector gives one value to every key. If they are
// sound, it notes the rule's warnings.
func (r *rule) try(m metric, value string, options backends.Options) []backends.Problem {
	request := backends.Request{Namespace: "default", Name: "example"}
	for _, key := range m.selectorKeys() {
		request.Selector = append(request.Selector, equals(key, value))
	}
	if len(request.Selector)+len(m.scopeMatchers(request)) == 0 {
		request.Selector = append(request.Selector, equals("key", value))
	}
	v, err := m.variables(request)
	var out rendering
	if err == nil {
		out, err = m.render(v)
	}
	if err != nil {
		return []backends.Problem{{Path: []string{"metricsQuery"}, Message: err.Error()}}
	}
	template, problems := prometheus.Compile(out.Spec, out.zeroIf, options)
	for i, problem := range problems {
		if slices.Equal(problem.Path, []string{"query"}) {
			problems[i] = backends.Problem{
				Path:    []string{"metricsQuery"},
				Message: fmt.Sprintf("renders as %s: %s", message.Clip(out.Query, 200), problem.Message),
			}
		}
	}
	if len(problems) > 0 {
		return problems
	}
	r.warnings = template.Traits().Warnings
	confined := m.namespaceLabel == "" || config.RootScoped(m.resource) || m.reaches(v, m.namespaceLabel) ||
		selectsBy(out.value, equals(m.namespaceLabel, request.Namespace)) || strings.Contains(out.Query, placeholder(backends.NamespaceKey))
	if !r.external && !confined {
		r.warnings = append(slices.Clip(r.warnings),
			"metricsQuery ignores the HPA's namespace, so objects of one name in different namespaces may be mixed up; use <<.LabelMatchers>>")
	}
	return nil
}
