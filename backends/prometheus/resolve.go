package prometheus

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/promql/parser"

	"github.com/plumbline/plumbline/backends"
)

// query is a template with one request's matchers. Most polls need only its key, so no PromQL is
// built until a fetch.
type query struct {
	template *template
	// filled has a matcher for each of the template's holes.
	filled  []*labels.Matcher
	filters []*labels.Matcher
	key     string
}

// Resolve implements backends.Template.
func (t *template) Resolve(request backends.Request) (backends.Query, error) {
	q := &query{template: t, filled: make([]*labels.Matcher, len(t.holes)), key: t.key}
	binding := backends.Bind(request)
	var suffix []byte
	for i, h := range t.holes {
		m := h.matcher
		var err error
		if m.Value, err = h.fill(binding); err != nil {
			return nil, err
		}
		q.filled[i] = &m
		suffix = strconv.AppendQuote(append(suffix, ' '), m.Value)
	}

	rest, err := binding.Rest(t.filters)
	if err != nil {
		return nil, err
	}
	for _, r := range request.Selector {
		// Filling a guard's placeholder does not narrow the value, so a filter still applies.
		if slices.Contains(t.filters, r.Key) && t.onlyGuardsUse(r.Key) {
			rest = append(rest, r)
		}
	}
	for _, r := range rest {
		m, err := printableMatcher(r)
		if err != nil {
			return nil, err
		}
		q.filters = append(q.filters, m)
		suffix = append(append(suffix, ' '), m.String()...)
	}
	q.key += string(suffix)
	return q, nil
}

// fill returns the matcher's value for a request.
func (h hole) fill(binding *backends.Binding) (string, error) {
	if isRegexp(&h.matcher) {
		return binding.FillRegexp(h.matcher.Value)
	}
	return binding.Fill(h.matcher.Value, nil)
}

func (t *template) onlyGuardsUse(key string) bool {
	return slices.Contains(t.traits.Placeholders, key) &&
		!slices.ContainsFunc(t.holes, func(h hole) bool { return !h.guard && slices.Contains(h.keys, key) })
}

// Key implements backends.Query.
func (q *query) Key() string { return q.key }

// String implements backends.Query.
func (q *query) String() string { return q.value().String() }

func (q *query) value() parser.Expr   { return q.bind(q.template.traits.Text, q.filters) }
func (q *query) validIf() parser.Expr { return q.bind(q.template.validIf, nil) }
func (q *query) zeroIf() parser.Expr  { return q.bind(q.template.zeroIf, nil) }

// bind returns a new syntax tree of one of the template's queries, or nil if that is empty.
func (q *query) bind(source string, filters []*labels.Matcher) parser.Expr {
	if source == "" {
		return nil
	}
	e, err := promQL.ParseExpr(source)
	if err = cmp.Or(err, q.template.confineAll(e)); err != nil {
		panic(err) // Compile has taken the same two steps.
	}
	for _, s := range selectors(e) {
		for i, m := range s.LabelMatchers {
			if h := slices.IndexFunc(q.template.holes, func(h hole) bool { return sameMatcher(&h.matcher, m) }); h >= 0 {
				s.LabelMatchers[i] = q.filled[h]
			}
		}
		s.LabelMatchers = withMatchers(nil, append(s.LabelMatchers, filters...)...)
	}
	return e
}

// ownMatchers lists the labels' matchers that keep a selector to the request's namespace.
func (q *query) ownMatchers(s *parser.VectorSelector) []*labels.Matcher {
	return slices.DeleteFunc(slices.Clone(s.LabelMatchers), func(m *labels.Matcher) bool { return m.Name == nameLabel || !q.holdsNamespace(m) })
}

// picksName reports whether the request fills in a selector's metric name.
func (q *query) picksName(s *parser.VectorSelector) bool {
	return slices.ContainsFunc(s.LabelMatchers, func(m *labels.Matcher) bool { return m.Name == nameLabel && slices.Contains(q.filled, m) })
}

// holdsNamespace reports whether m is what keeps this request to its own namespace.
func (q *query) holdsNamespace(m *labels.Matcher) bool { return q.fills(m, backends.NamespaceKey) }

// fills reports whether the request has filled a placeholder of m.
func (q *query) fills(m *labels.Matcher, key string) bool {
	i := slices.Index(q.filled, m)
	return i >= 0 && slices.Contains(q.template.holes[i].keys, key)
}
