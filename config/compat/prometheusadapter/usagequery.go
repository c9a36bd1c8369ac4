package prometheusadapter

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"text/template"
	"time"

	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/promql/parser"
	"k8s.io/utils/lru"

	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/backends/prometheus"
	"github.com/plumbline/plumbline/config"
)

// usageQuery is a containerQuery or a nodeQuery.
type usageQuery struct {
	text string
	// groupBy has the label of the node, or those of the namespace, the pod and the container.
	groupBy []string

	// parse sets the rest.
	template *template.Template
	// longestRange is zero if the query has none.
	longestRange time.Duration
}

func (q *usageQuery) ofPods() bool { return len(q.groupBy) > 1 }

// parse validates the query by rendering it for a made-up request.
func (q *usageQuery) parse(key string) (err error) {
	if q.template, err = newTemplate(key, q.text); err != nil {
		return err
	}
	text, _, err := q.compile(backends.Request{Namespace: "default"}, backends.Options{ObjectLabel: strings.Join(q.groupBy, ",")})
	if err != nil {
		return err
	}
	expr, err := promQL.ParseExpr(text)
	if err != nil {
		return err
	}
	anyNode(expr, func(node parser.Node, _ []parser.Node) bool {
		switch n := node.(type) {
		case *parser.MatrixSelector:
			q.longestRange = max(q.longestRange, n.Range)
		case *parser.SubqueryExpr:
			q.longestRange = max(q.longestRange, n.Range)
		}
		return false
	})
	return nil
}

func (q *usageQuery) compile(request backends.Request, options backends.Options) (string, backends.Template, error) {
	v := variables{GroupBy: strings.Join(q.groupBy, ","), GroupBySlice: q.groupBy, LabelValuesByName: map[string]string{}}
	var matchers []string
	for _, m := range q.matchers(request) {
		matchers = append(matchers, m.String())
		v.LabelValuesByName[m.Name] = cmp.Or(m.Value, anyName)
	}
	v.LabelMatchers = strings.Join(matchers, ",")
	text, err := execute(q.template, v)
	if err != nil {
		return "", nil, err
	}
	compiled, problems := prometheus.Compile(prometheus.Spec{Query: text}, "", options)
	if len(problems) > 0 {
		return "", nil, errors.New(problems[0].Message)
	}
	return text, compiled, nil
}

// matchers never name a pod or a node, so one short query serves all HPAs of a namespace.
func (q *usageQuery) matchers(request backends.Request) []*labels.Matcher {
	present := func(label string) *labels.Matcher { return &labels.Matcher{Type: labels.MatchNotEqual, Name: label} }
	if !q.ofPods() {
		return []*labels.Matcher{present(q.groupBy[0])}
	}
	namespace, pod := present(q.groupBy[0]), present(q.groupBy[1])
	for _, term := range request.Selector {
		switch term.Key {
		case config.UsageNamespaces:
			namespace.Type, namespace.Value = labels.MatchRegexp, backends.Alternation(term.Values)
		case config.UsagePodEndings:
			pod.Type, pod.Value = labels.MatchRegexp, ".*(?:"+backends.Alternation(term.Values)+")"
		}
	}
	if request.Namespace != "" {
		namespace.Type, namespace.Value = labels.MatchEqual, request.Namespace
	}
	return []*labels.Matcher{namespace, pod}
}

// usageTemplate renders and compiles a usageQuery for each new request.
type usageTemplate struct {
	query   usageQuery
	options backends.Options
	// problem is the answer to every request, if it is not nil.
	problem *config.Problem
	// resolved holds a backends.Query for each request.
	resolved *lru.Cache
}

func newUsageTemplate(query usageQuery, problem *config.Problem, options backends.Options) *usageTemplate {
	return &usageTemplate{query, options, problem, lru.New(maxResolved)}
}

// Traits implements backends.Template.
func (t *usageTemplate) Traits() backends.Traits {
	traits := backends.Traits{
		Text: t.query.text, Namespaced: true, MaxAge: cmp.Or(t.options.MaxAge, usualTraits().MaxAge), CacheFor: usualTraits().CacheFor,
	}
	if t.query.ofPods() {
		traits.Placeholders = []string{backends.NamespaceKey}
	}
	return traits
}

// Resolve implements backends.Template.
func (t *usageTemplate) Resolve(request backends.Request) (backends.Query, error) {
	if t.problem != nil {
		return nil, backends.Errorf(backends.InvalidConfig, fixRule, "%s", t.problem)
	}
	if err := requireText(backends.Request{Namespace: request.Namespace, Selector: request.Selector}); err != nil {
		return nil, err
	}
	key := fmt.Sprint(request.Namespace, request.Selector)
	if query, found := t.resolved.Get(key); found {
		return query.(backends.Query), nil
	}
	_, compiled, err := t.query.compile(request, t.options)
	if err != nil {
		return nil, backends.Errorf(backends.InvalidConfig, fixRule, "%s: %v", resourceKey, err)
	}
	query, err := compiled.Resolve(backends.Request{Namespace: request.Namespace})
	if err == nil {
		t.resolved.Add(key, query)
	}
	return query, err
}
