package prometheusadapter

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"text/template"

	"github.com/prometheus/prometheus/model/labels"
	"go.yaml.in/yaml/v3"

	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/config"
	"github.com/plumbline/plumbline/config/internal/strictyaml"
)

// rule is a validated ruleSpec. It is immutable.
//
// A faulty rule still claims its names, as far as they can be told. They then answer InvalidConfig,
// where an earlier catch-all rule would give the number of another query.
type rule struct {
	spec     ruleSpec
	external bool
	place    config.Place
	digest   string
	problems []config.Problem
	warnings []string

	// selector is nil if the rule's series or their names cannot be told.
	selector []*labels.Matcher
	search   search
	filters  []filter
	matches  *regexp.Regexp
	as       string

	// overridden lists the labels under resources.overrides, as written.
	overridden []string
	// label, value, validIf and zeroIf are nil where they are left out.
	label, value, validIf, zeroIf *template.Template
	// reads lists the keys that the templates take from LabelValuesByName.
	reads []string
}

type filter struct {
	pattern *regexp.Regexp
	wanted  bool
}

func newRule(origin string, node *yaml.Node, external bool) *rule {
	r := &rule{external: external, place: config.Place{Origin: origin, Lines: strictyaml.LinesOf(node)}}
	unread := config.ProblemsIn(origin, strictyaml.Decode(node, &r.spec)...)
	if overrides := strictyaml.Find(node, "resources", "overrides"); overrides != nil {
		pairs, _ := strictyaml.Pairs(overrides)
		for _, pair := range pairs {
			r.overridden = append(r.overridden, pair.Key)
		}
	}
	if r.parseNaming(); len(r.problems) > 0 {
		r.selector = nil
	}
	r.search = search{r.spec.Backend, selectorText(r.selector)}
	r.parseResources()
	r.parseQueries()
	if len(unread) > 0 {
		// The other problems mostly follow from what could not be read.
		r.problems = unread
	}
	if len(r.problems) == 0 {
		r.validate()
	}
	r.digest = strictyaml.Digest(&r.spec, external, fmt.Sprint(r.problems))
	return r
}

// problem places a message at a path whose keys are joined by dots.
func (r *rule) problem(path, format string, args ...any) config.Problem {
	keys := strings.Split(path, ".")
	return config.ProblemsIn(r.place.Origin,
		config.Problem{Line: r.place.Line(keys...), Path: keys, Message: fmt.Sprintf(format, args...)})[0]
}

func (r *rule) fault(path, format string, args ...any) {
	r.problems = append(r.problems, r.problem(path, format, args...))
}

func (r *rule) parseNaming() {
	var err error
	if strings.TrimSpace(r.spec.SeriesQuery) == "" {
		r.fault("seriesQuery", `is required, such as http_requests_total{namespace!=""}`)
	} else if r.selector, err = promQL.ParseMetricSelector(r.spec.SeriesQuery); err != nil {
		r.fault("seriesQuery", "must be one selector, without a function or a range: %v", err)
	} else if !slices.ContainsFunc(r.selector, func(m *labels.Matcher) bool { return !m.Matches("") }) {
		r.fault("seriesQuery", `needs a matcher that an empty value fails, such as namespace!=""`)
	}
	for i, f := range r.spec.SeriesFilters {
		path := "seriesFilters." + strconv.Itoa(i)
		if (f.Is == "") == (f.IsNot == "") {
			r.fault(path, "needs either is or isNot; give each an item of its own")
		}
		r.filters = append(r.filters, filter{r.compilePattern(path, cmp.Or(f.Is, f.IsNot)), f.Is != ""})
	}
	r.matches, r.as = r.compilePattern("name.matches", cmp.Or(r.spec.Name.Matches, ".*")), r.spec.Name.As
	switch {
	case r.matches == nil || r.as != "":
	case r.matches.NumSubexp() > 1:
		r.fault("name.matches", "has several groups, so name.as must say how to use them, as in ${1}_${2}")
	default:
		r.as = "$" + strconv.Itoa(r.matches.NumSubexp())
	}
}

func (r *rule) compilePattern(path, pattern string) *regexp.Regexp {
	compiled, err := regexp.Compile(pattern)
	if err != nil {
		r.fault(path, "%v", err)
	}
	return compiled
}

// rename returns the name of a series' metric, or false if the rule passes over the series.
func (r *rule) rename(series string) (string, bool) {
	// A server that ignores match[] on its label endpoints lists every name that it has.
	if slices.ContainsFunc(r.selector, func(m *labels.Matcher) bool { return m.Name == nameLabel && !m.Matches(series) }) ||
		slices.ContainsFunc(r.filters, func(f filter) bool { return f.pattern.MatchString(series) != f.wanted }) {
		return "", false
	}
	match := r.matches.FindStringSubmatchIndex(series)
	if match == nil {
		return "", false
	}
	return string(r.matches.ExpandString(nil, r.as, series, match)), true
}

// listedSeries returns the series names that seriesQuery lists, or none if it has a pattern for them.
func (r *rule) listedSeries() []string {
	for _, m := range r.selector {
		switch {
		case m.Name != nameLabel:
		case m.Type == labels.MatchEqual:
			return []string{m.Value}
		case m.Type == labels.MatchRegexp && len(m.SetMatches()) > 0:
			return m.SetMatches()
		}
	}
	return nil
}

// namespaced reports whether a request's namespace narrows the query. As in prometheus-adapter, only
// an external rule can turn that off.
func (r *rule) namespaced() bool {
	return !r.external || r.spec.Resources.Namespaced == nil || *r.spec.Resources.Namespaced
}

var valueByName = regexp.MustCompile("\\.LabelValuesByName(?:\\.(\\w+)|\\s+[\"`]([^\"`]+))")

func (r *rule) parseQueries() {
	if strings.TrimSpace(r.spec.MetricsQuery) == "" {
		r.fault("metricsQuery", "is required, such as sum by (<<.GroupBy>>) (<<.Series>>{<<.LabelMatchers>>})")
	}
	r.value = r.parseTemplate("metricsQuery", r.spec.MetricsQuery)
	r.validIf = r.parseTemplate("validIf", r.spec.ValidIf)
	r.zeroIf = r.parseTemplate("zeroIf", r.spec.ZeroIf)
	for _, match := range valueByName.FindAllStringSubmatch(r.spec.MetricsQuery+"\n"+r.spec.ValidIf+"\n"+r.spec.ZeroIf, -1) {
		r.reads = append(r.reads, match[1]+match[2])
	}
	slices.Sort(r.reads)
	r.reads = slices.Compact(r.reads)
}

// ownPlaceholders let a guard be written as in a native metric: they pass through to the backend.
var ownPlaceholders = template.FuncMap{
	backends.NamespaceKey: func() string { return placeholder(backends.NamespaceKey) },
	backends.NameKey:      func() string { return placeholder(backends.NameKey) },
}

func placeholder(key string) string { return "<<" + key + ">>" }

func newTemplate(name, text string) (*template.Template, error) {
	return template.New(name).Delims("<<", ">>").Funcs(ownPlaceholders).Parse(text)
}

func (r *rule) parseTemplate(path, text string) *template.Template {
	if strings.TrimSpace(text) == "" {
		return nil
	}
	parsed, err := newTemplate(path, text)
	if err != nil {
		r.fault(path, "%v", err)
	}
	return parsed
}
