package prometheusadapter

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/prometheus/promql/parser"
	"go.yaml.in/yaml/v3"

	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/backends/message"
	"github.com/plumbline/plumbline/backends/prometheus"
	"github.com/plumbline/plumbline/config"
	"github.com/plumbline/plumbline/config/file"
	"github.com/plumbline/plumbline/config/manifest"
)

// ConvertOptions are all optional.
type ConvertOptions struct {
	Flags Flags
	// Discover asks the rules' Prometheus, through Env, for the names that a pattern stands for and
	// for the labels that an HPA's selector may use.
	Discover bool
	Env      backends.Env
	// SelectorKeys, if it is not nil, returns the keys in the selectors of the HPAs that read a metric.
	SelectorKeys func(metric string) []string
}

// Conversion is a file's rules in the native format. The file's native content is not part of it.
type Conversion struct {
	// Backend is that of the flags, or nil. Metrics name it, unless their rule names another.
	Backend *config.BackendSpec
	Metrics []config.MetricSpec
	// ResourceRules have no native form, and stay as written. They are nil if there are none.
	ResourceRules *yaml.Node
	// Lost is what could not be carried over.
	Lost []config.Problem
	// Notes are about metrics that were carried over, and may need a touch.
	Notes []config.Problem
}

// Convert translates the rules in a file, which may be the manifest of a ConfigMap. It passes over Helm
// values, which Charts reads. It fails if the flags are wrong, or with a config.Unreadable.
func Convert(ctx context.Context, origin string, data []byte, options ConvertOptions) (Conversion, error) {
	store := config.NewStore()
	s, err := New(store, options.Flags, options.Env)
	if err != nil {
		return Conversion{}, err
	}
	withoutCharts := s.format()
	withoutCharts.Extract = func(objects []manifest.Object) file.Found {
		return file.Found{Others: slices.DeleteFunc(objects, func(o manifest.Object) bool { return Charts(o) != nil })}
	}
	if err := file.New(origin, store, file.With(withoutCharts)).LoadBytes(data); err != nil {
		return Conversion{}, err
	}
	if options.Discover {
		s.Discover(ctx)
	}
	c := converter{source: s, options: options, indexes: indexes{s, map[string]*prometheus.Index{}}, labels: map[search][]string{}}
	defer c.indexes.close()
	if c.Backend, err = options.Flags.Backend(); err != nil {
		return Conversion{}, err
	}
	c.Lost = slices.Clone(s.problems)
	if section := s.resourceRules; section != nil {
		problems := readResourceRules(section).Problems
		if c.Lost = append(c.Lost, problems...); len(problems) == 0 {
			c.ResourceRules = section.Node
		}
	}
	for _, r := range s.rules {
		c.checkNames(r)
	}
	for _, m := range s.metrics {
		if len(m.rule.problems) == 0 {
			c.convert(ctx, m)
		}
	}
	return c.Conversion, ctx.Err()
}

type converter struct {
	Conversion
	source  *Source
	options ConvertOptions
	indexes indexes
	// labels has the label names of each series that was looked up.
	labels map[search][]string
}

// once keeps a catch-all rule from repeating a remark for each of its metrics.
func once(problems *[]config.Problem, problem config.Problem) {
	if !slices.ContainsFunc(*problems, problem.Equal) {
		*problems = append(*problems, problem)
	}
}

func (c *converter) checkNames(r *rule) {
	found := c.source.listings[r.search]
	switch {
	case len(r.problems) > 0 || c.source.failures[r.search] != nil:
	case found == nil && len(r.listedSeries()) == 0:
		once(&c.Lost, r.problem("seriesQuery", "only Prometheus knows which series this pattern stands for; convert with discovery, or keep the rule"))
	case found == nil && r.label != nil && !r.external:
		once(&c.Notes, r.problem("resources.template", "only Prometheus knows which resources it stands for, so pods and namespaces are assumed"))
	case len(r.listedSeries()) == 0:
		once(&c.Notes, r.problem("seriesQuery", "only the series that exist now are converted; keep the rule for later ones"))
	}
}

func (c *converter) convert(ctx context.Context, m metric) {
	r, spec := m.rule, m.spec()
	out, err := m.native()
	if err != nil {
		once(&c.Lost, r.problem("metricsQuery", "%v; keep the rule", err))
		return
	}
	spec.Backend, spec.Prometheus = c.source.backendName(spec.Backend), &out.Spec
	if spec.ZeroIf != nil {
		spec.ZeroIf.Text = out.zeroIf
	}
	out.Filters = c.filters(ctx, m)
	if problems := problemsInCatalog(config.Declaration{Spec: spec, Place: r.place}); len(problems) > 0 {
		once(&c.Lost, r.problem("metricsQuery", "as a native metric it would be faulty (%s); keep the rule", problems[0].Message))
		return
	}
	if m.label != "" && m.resource != pods && m.resource != namespaces {
		once(&c.Notes, r.problem("resources", "unlike the rule, a native metric needs its object to exist; let the adapter list and watch %s", m.resource))
	}
	c.Metrics = append(c.Metrics, spec)
}

// Any action but one that prints a variable might treat a placeholder unlike the value it stands for.
var (
	action      = regexp.MustCompile(`(?s)<<-?\s*(.*?)\s*-?>>`)
	plainAction = regexp.MustCompile("^(\\.LabelMatchers|\\.LabelValuesByName\\.\\w+|index\\s+\\.LabelValuesByName\\s+[\"`][^\"`]+[\"`])$")
)

// native renders a metric's queries with placeholders where a request's values go.
func (m metric) native() (rendering, error) {
	if failure := m.unusable(); failure != nil {
		return rendering{}, errors.New(failure.Seen)
	}
	texts := m.rule.spec.MetricsQuery + "\n" + m.rule.spec.ValidIf + "\n" + m.rule.spec.ZeroIf
	for _, match := range action.FindAllStringSubmatch(texts, -1) {
		if strings.Contains(match[1], ".Label") && !plainAction.MatchString(match[1]) {
			return rendering{}, fmt.Errorf("%s works on a request's values, which a native query cannot", message.Clip(match[0], 80))
		}
	}
	request := backends.Request{Namespace: placeholder(backends.NamespaceKey)}
	for _, key := range m.selectorKeys() {
		if key == backends.NamespaceKey || key == backends.NameKey {
			return rendering{}, fmt.Errorf("it reads the selector's %s, and %s means something else", key, placeholder(key))
		}
		request.Selector = append(request.Selector, equals(key, placeholder(key)))
	}
	if m.resource == namespaces {
		request.Name = request.Namespace
	}
	out, err := m.renderFor(request)
	if err == nil && m.label != "" && request.Name == "" &&
		(needsTheNames(out.value, m.label) || m.resource != pods && slices.Contains(m.rule.reads, m.label)) {
		request.Name = placeholder(backends.NameKey)
		return m.renderFor(request)
	}
	return out, err
}

func (m metric) renderFor(request backends.Request) (rendering, error) {
	v, err := m.variables(request)
	if err != nil {
		return rendering{}, err
	}
	return m.render(v)
}

// filters returns the selector keys that the native metric is to accept.
func (c *converter) filters(ctx context.Context, m metric) []string {
	r, probe := m.rule, equals("probe", "probe")
	request := backends.Request{Namespace: "default", Name: "example", Selector: []backends.Requirement{probe}}
	out, _ := m.renderFor(request) // It has just been rendered without an error.
	var used []string
	if c.options.SelectorKeys != nil {
		used = c.options.SelectorKeys(m.name)
	}
	used = slices.DeleteFunc(slices.Clone(used), func(key string) bool { return slices.Contains(m.selectorKeys(), key) })
	if !selectsBy(out.value, probe) {
		if len(used) > 0 {
			once(&c.Lost, r.problem("metricsQuery", "an HPA's selector for %s has %s, which the rule does not apply and the native metric refuses; take it out of the selector first",
				m.name, message.Clip(strings.Join(slices.Compact(slices.Sorted(slices.Values(used))), ", "), 200)))
		}
		return nil
	}
	if anyNode(out.value, func(s *parser.VectorSelector, _ []parser.Node) bool { return !hasMatcher(s, probe) }) {
		remarks := &c.Notes
		if len(used) > 0 {
			remarks = &c.Lost
		}
		once(remarks, r.problem("metricsQuery",
			"an HPA's selector narrowed only a part of this query, and filters would narrow all of it; write each key that HPAs use as a placeholder"))
		return nil
	}
	existing, err := c.labelsOf(ctx, m)
	if err != nil {
		once(&c.Lost, r.problem("seriesQuery", "its labels cannot be discovered: %v", err))
	} else if !c.options.Discover && len(used) == 0 {
		once(&c.Notes, r.problem("metricsQuery", "if an HPA gives this metric a selector, list its keys under prometheus.filters"))
	}
	existing = slices.DeleteFunc(slices.Clone(existing), func(key string) bool {
		return key == m.label || key == m.namespaceLabel || slices.Contains(m.selectorKeys(), key)
	})
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(existing, used))))
}

func (c *converter) labelsOf(ctx context.Context, m metric) ([]string, error) {
	key := search{m.rule.spec.Backend, m.seriesSelector()}
	if names, known := c.labels[key]; known || c.source.listings[m.rule.search] == nil {
		return names, nil
	}
	index, err := c.indexes.get(key.backend)
	if err != nil {
		return nil, err
	}
	c.labels[key], err = index.LabelNames(ctx, key.selector, time.Now().Add(-c.source.flags.MaxAge))
	return c.labels[key], err
}
