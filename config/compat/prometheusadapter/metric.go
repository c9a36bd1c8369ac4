package prometheusadapter

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"

	"k8s.io/utils/lru"

	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/backends/message"
	"github.com/plumbline/plumbline/backends/prometheus"
	"github.com/plumbline/plumbline/config"
)

// maxResolved bounds the requests whose queries are kept compiled.
const maxResolved = 10_000

// metric is one of those that a rule stands for.
type metric struct {
	rule         *rule
	name, series string
	// resource and its label are empty for an external metric.
	resource, label string
	// namespaceLabel is empty if the namespace is not to narrow the query, or no label stands for it.
	namespaceLabel string
}

// spec is the metric in the native format, without its query.
func (m metric) spec() config.MetricSpec {
	written := &m.rule.spec
	spec := config.MetricSpec{Name: m.name, Backend: written.Backend, Namespaces: written.Namespaces, Policy: written.Policy}
	if len(m.rule.problems) > 0 {
		// A faulty policy is reported once for the rule, not again for each of its metrics.
		spec.Policy = config.Policy{}
		if fallback := written.Fallback; fallback != nil && fallback.Replicas > 0 {
			spec.Fallback = fallback
		}
	} else if written.ZeroIf != "" {
		spec.ZeroIf = &config.ZeroIf{Text: written.ZeroIf}
	}
	if m.rule.external {
		spec.Reduce = cmp.Or(spec.Reduce, config.Each)
	} else {
		spec.Object = &config.Object{Resource: m.resource, Label: m.label}
	}
	return spec
}

// declare compiles nothing yet: of the thousands of metrics that a catch-all rule gives, few are
// ever asked for.
func (m metric) declare(resolved *lru.Cache) config.Declaration {
	return config.Declaration{
		Spec: m.spec(), Rank: config.Imported, Place: m.rule.place,
		Import: &config.Import{
			Kind: backendKind, Warnings: m.rule.warnings,
			Digest: m.rule.digest + " " + m.series + " " + m.namespaceLabel,
			Compile: func(options backends.Options) (backends.Template, []backends.Problem) {
				return &lazyTemplate{m, options, m.placeholders(), resolved}, nil
			},
		},
	}
}

// placeholders lists what a request must supply.
func (m metric) placeholders() []string {
	var keys []string
	if m.namespaceLabel != "" || m.resource == namespaces {
		keys = append(keys, backends.NamespaceKey)
	}
	for _, key := range m.selectorKeys() {
		if key != backends.NamespaceKey && key != backends.NameKey {
			keys = append(keys, key)
		}
	}
	return keys
}

// selectorKeys are the keys of LabelValuesByName that only an HPA's selector can fill.
func (m metric) selectorKeys() []string {
	return slices.DeleteFunc(slices.Clone(m.rule.reads), func(key string) bool { return key == m.label || key == m.namespaceLabel })
}

// lazyTemplate renders and compiles a metric's query for each new request.
type lazyTemplate struct {
	metric       metric
	options      backends.Options
	placeholders []string
	// resolved holds a resolution for each resolutionKey. All metrics share it.
	resolved *lru.Cache
}

type resolutionKey struct {
	template                  *lazyTemplate
	namespace, name, selector string
}

type resolution struct {
	query backends.Query
	err   error
}

// usualTraits are the backend's defaults, which do not depend on the query.
var usualTraits = sync.OnceValue(func() backends.Traits {
	template, _ := prometheus.Compile(prometheus.Spec{Query: "up"}, "", backends.Options{})
	return template.Traits()
})

// Traits implements backends.Template.
func (t *lazyTemplate) Traits() backends.Traits {
	return backends.Traits{
		Text:         strings.TrimSpace(t.metric.rule.spec.MetricsQuery),
		Placeholders: t.placeholders,
		// A rule that ignores the namespace worked before the switch, so it only gets a warning.
		Namespaced: true,
		MaxAge:     cmp.Or(t.options.MaxAge, usualTraits().MaxAge),
		CacheFor:   usualTraits().CacheFor,
	}
}

// Resolve implements backends.Template.
func (t *lazyTemplate) Resolve(request backends.Request) (backends.Query, error) {
	key := resolutionKey{t, request.Namespace, request.Name, fmt.Sprintf("%q", request.Selector)}
	if cached, found := t.resolved.Get(key); found {
		return cached.(resolution).query, cached.(resolution).err
	}
	query, err := t.metric.resolve(request, t.options)
	t.resolved.Add(key, resolution{query, err})
	return query, err
}

const fixRule = "correct the rule, which takes effect without a restart"

// unusable returns the error that every request gets, or nil.
func (m metric) unusable() *backends.Error {
	switch r := m.rule; {
	case len(r.problems) > 0:
		return backends.Errorf(backends.InvalidConfig, fixRule, "%s", r.problems[0])
	case m.namespaceLabel == "" && r.namespaced() && !config.RootScoped(m.resource):
		return backends.Errorf(backends.InvalidConfig, mapNamespace, "the rule has no label that stands for the namespace")
	}
	return nil
}

func (m metric) resolve(request backends.Request, options backends.Options) (backends.Query, error) {
	if err := m.unusable(); err != nil {
		return nil, err
	}
	if err := requireText(request); err != nil {
		return nil, err
	}
	v, err := m.variables(request)
	if err != nil {
		return nil, err
	}
	out, err := m.render(v)
	if err != nil {
		return nil, backends.Errorf(backends.InvalidConfig, fixRule, "%v", err)
	}
	if err := m.requireFilled(v, out); err != nil {
		return nil, err
	}
	if err := m.keepText(request, v, &out); err != nil {
		return nil, err
	}
	template, problems := prometheus.Compile(out.Spec, out.zeroIf, options)
	switch {
	case len(problems) > 0 && v.LabelMatchers == "":
		return nil, backends.Errorf(backends.BadSelector, "give the HPA's metric a selector",
			"with no label matchers, the rule's query is %s, which is not valid", message.Clip(out.Query, 200))
	case len(problems) > 0:
		return nil, backends.Errorf(backends.InvalidConfig, fixRule, "the rule's query is %s: %s", message.Clip(out.Query, 200), problems[0].Message)
	case m.label != "" && request.Name == "" && needsTheNames(out.value, m.label):
		return nil, backends.Errorf(backends.InvalidConfig,
			"aggregate by (<<.GroupBy>>) wherever <<.LabelMatchers>> stands, or use it in an Object metric",
			"the rule's query depends on which %s are selected, and their names are never put into a query", m.resource)
	}
	if err := m.requireApplied(request, v, out.value); err != nil {
		return nil, err
	}
	return template.Resolve(backends.Request{Namespace: request.Namespace, Name: request.Name})
}

// requireFilled refuses a query in which the template has written out a missing value.
func (m metric) requireFilled(v variables, out rendering) error {
	if !strings.Contains(out.Query+out.ValidIf+out.zeroIf, "<no value>") {
		return nil
	}
	missing := slices.DeleteFunc(m.selectorKeys(), func(key string) bool { return v.LabelValuesByName[key] != "" })
	keys := cmp.Or(strings.Join(missing, ", "), "each key that the rule reads")
	return backends.Errorf(backends.BadSelector, "give the HPA's metric selector a value for "+keys+" under matchLabels",
		"the rule takes a value from LabelValuesByName that the selector does not have")
}
