package prometheus

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/promql/parser"

	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/backends/message"
)

const (
	defaultMaxAge   = 2 * time.Minute
	defaultCacheFor = 5 * time.Second
	maxQueryBytes   = 16 << 10
	maxSelectors    = 100
	// keyBytes is too many for a team to find a query with the key of somebody else's.
	keyBytes = 18
)

// template is a metric's valid queries. It keeps their text, and each fetch parses that again: a syntax
// tree takes many times the memory, and copying one costs nearly as much as parsing.
type template struct {
	// The value's text is in traits. These are empty unless the metric has such a query.
	validIf, zeroIf string
	always          bool

	holes       []hole
	filters     []string
	objectLabel string
	tenant      *backends.Tenant
	traits      backends.Traits
	// key is a digest that tells this template from any that could give another reading.
	key string
}

// hole is a matcher whose value has placeholders.
type hole struct {
	matcher labels.Matcher
	keys    []string
	guard   bool
}

// Compile validates a metric's prometheus block. zeroIf is empty, [backends.Always] or a query.
// The template is nil if there is a problem.
func Compile(spec Spec, zeroIf string, opts backends.Options) (backends.Template, []backends.Problem) {
	if spec.Verbatim {
		return compileVerbatim(spec, zeroIf, opts)
	}
	c := compiler{template: &template{filters: slices.Clone(spec.Filters), objectLabel: opts.ObjectLabel, tenant: opts.Tenant}}
	if strings.TrimSpace(spec.Query) == "" {
		c.problem("query", queryRequired)
	} else {
		c.valueTree = c.parse("query", spec.Query)
	}
	if strings.TrimSpace(spec.ValidIf) != "" {
		c.validIf, c.validIfTree = spec.ValidIf, c.parseGuard("validIf", spec.ValidIf)
	}
	c.compileZeroIf(strings.TrimSpace(zeroIf))
	for _, key := range spec.Filters {
		if key == "" || key == nameLabel || strings.ContainsAny(key, " \t\r\n,=<>") {
			c.problem("filters", "%q cannot be the key of a selector; list label names, such as [method, code]", message.Clip(key, 80))
		}
	}
	if len(c.problems) > 0 {
		return nil, c.problems
	}

	t := c.template
	t.traits = backends.Traits{
		Text:       strings.TrimSpace(spec.Query),
		Namespaced: c.namespaced(),
		// PromQL has no finer unit.
		MaxAge:   max(cmp.Or(opts.MaxAge, defaultMaxAge).Truncate(time.Millisecond), time.Millisecond),
		CacheFor: defaultCacheFor,
		Warnings: c.likelyMistakes(),
	}
	for _, h := range t.holes {
		for _, key := range h.keys {
			if !slices.Contains(t.traits.Placeholders, key) {
				t.traits.Placeholders = append(t.traits.Placeholders, key)
			}
		}
	}
	digest := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %t %q %s %q", c.valueTree, printed(c.validIfTree), printed(c.zeroIfTree), t.always,
		t.objectLabel, t.traits.MaxAge, t.team()))
	t.key = base64.StdEncoding.EncodeToString(digest[:keyBytes])
	return t, nil
}

// Traits implements backends.Template.
func (t *template) Traits() backends.Traits { return t.traits }

// namespaced leaves out the guards that give no number and speak for no object, so that a guard
// may watch an exporter in another namespace.
func (c *compiler) namespaced() bool {
	if c.confined() {
		return true
	}
	all := selectors(c.valueTree)
	if c.objectLabel != "" && c.zeroIfTree != nil && mayNameObjects(c.zeroIfTree, c.objectLabel) {
		all = append(all, selectors(c.zeroIfTree)...)
	}
	return !slices.ContainsFunc(all, func(s *parser.VectorSelector) bool {
		return !slices.ContainsFunc(s.LabelMatchers, confinesToNamespace)
	})
}

func confinesToNamespace(m *labels.Matcher) bool {
	keys, _ := backends.Placeholders(m.Value)
	return slices.Contains(keys, backends.NamespaceKey) &&
		(m.Type == labels.MatchEqual || (m.Type == labels.MatchRegexp && !strings.Contains(m.Value, "|") && !matches(m, "")))
}

func printed(e parser.Expr) string {
	if e == nil {
		return ""
	}
	return e.String()
}

// compiler gathers a template and its problems.
type compiler struct {
	*template
	valueTree, validIfTree, zeroIfTree parser.Expr
	problems                           []backends.Problem
}

func (c *compiler) problem(key, format string, args ...any) {
	c.problems = append(c.problems, backends.Problem{Path: []string{key}, Message: fmt.Sprintf(format, args...)})
}

func (c *compiler) compileZeroIf(zeroIf string) {
	switch {
	case zeroIf == "":
	case strings.EqualFold(zeroIf, backends.Always):
		c.always = true
	case strings.EqualFold(zeroIf, backends.LastWasZero):
		c.problem("zeroIf", lastWasZeroRefused)
	default:
		c.zeroIf, c.zeroIfTree = zeroIf, c.parseGuard("zeroIf", zeroIf)
		if c.zeroIfTree != nil && !slices.ContainsFunc(selectors(c.zeroIfTree), func(s *parser.VectorSelector) bool {
			return s.Timestamp == nil && offsetOf(s.OriginalOffset, s.OriginalOffsetExpr) == 0
		}) {
			c.problem("zeroIf", "this query reads no fresh sample, so it proves nothing; select a metric without offset or @, or write %s", backends.Always)
		}
	}
}

func (c *compiler) parseGuard(key, source string) parser.Expr {
	e := c.parse(key, source)
	if e != nil && e.Type() != parser.ValueTypeVector {
		c.problem(key, "this query gives a %s; write one that gives an instant vector, empty when the check fails, such as up{job=\"shop\"} == 1",
			parser.DocumentedType(e.Type()))
		return nil
	}
	return e
}

// The problems that a verbatim query can have too.
const (
	queryRequired       = "a query is required, such as sum(queue_messages)"
	queryTooLong        = "the query takes %d bytes, and the limit is %d; move part of it into a recording rule"
	lastWasZeroRefused  = backends.LastWasZero + ` is for CloudWatch; write a query that returns something while the source is alive, such as up{job="shop"} == 1`
	placeholderRule     = `a placeholder may stand only inside a matcher's quoted value, as in {queue="<<queue>>"}`
	placeholderEnclosed = "in %s a placeholder is inside brackets or an escape, where its value would change the expression; move it out"
)

// parse returns nil if the text is no PromQL.
func (c *compiler) parse(key, source string) parser.Expr {
	if len(source) > maxQueryBytes {
		c.problem(key, queryTooLong, len(source), maxQueryBytes)
		return nil
	}
	if err := checkComplexity(source); err != nil {
		c.problem(key, "%v", err)
		return nil
	}
	e, err := promQL.ParseExpr(source)
	if err != nil {
		c.problem(key, "%s", c.explainParseError(source, err))
		return nil
	}
	if n := len(selectors(e)); n > maxSelectors {
		c.problem(key, "the query has %d selectors, and the limit is %d; move part of it into a recording rule", n, maxSelectors)
		return nil
	}
	inspect(e, func(node parser.Node, _ []parser.Node) {
		switch n := node.(type) {
		case *parser.VectorSelector:
			c.findHoles(key, n)
		case *parser.StringLiteral:
			c.refusePlaceholders(key, n.Val)
		case *parser.AggregateExpr:
			c.refusePlaceholders(key, n.Grouping...)
		case *parser.BinaryExpr:
			if n.VectorMatching != nil {
				c.refusePlaceholders(key, slices.Concat(n.VectorMatching.MatchingLabels, n.VectorMatching.Include)...)
			}
		case *parser.MatrixSelector:
			c.requireFixed(key, n.Range, n.RangeExpr)
		case *parser.SubqueryExpr:
			c.requireFixed(key, n.Range, n.RangeExpr)
		}
	})
	if err := c.confineAll(e); err != nil {
		c.problem(key, "%v", err)
	}
	return e
}

func (c *compiler) explainParseError(source string, err error) string {
	message := message.Clip(err.Error(), 300)
	if all, ok := errors.AsType[parser.ParseErrors](err); ok && len(all) > 0 {
		at := min(max(int(all[0].PositionRange.Start), 0), len(source))
		if strings.Contains(source[max(at-1, 0):min(at+3, len(source))], "<<") {
			return message + "; " + placeholderRule
		}
	}
	if c.tenant != nil {
		return message + "; MetricsQL needs prometheus.verbatim, which only the administrator's metrics may have"
	}
	return message + "; if this is MetricsQL, it needs a metric with prometheus.verbatim: true"
}

func (c *compiler) refusePlaceholders(key string, texts ...string) {
	for _, t := range texts {
		if keys, _ := backends.Placeholders(t); len(keys) > 0 {
			c.problem(key, "<<%s>> is in %q, but %s", keys[0], message.Clip(t, 80), placeholderRule)
		}
	}
}

func (c *compiler) requireFixed(key string, literal time.Duration, e *parser.DurationExpr) {
	if length(literal, e) < time.Millisecond {
		c.problem(key, "a range must be a fixed length of at least 1ms, such as [2m]")
	}
}

func (c *compiler) findHoles(key string, s *parser.VectorSelector) {
	for _, m := range s.LabelMatchers {
		c.refusePlaceholders(key, m.Name)
		keys, err := backends.Placeholders(m.Value)
		switch {
		case err != nil:
			c.problem(key, "%v", err)
		case len(keys) == 0:
		case isRegexp(m) && !placeholdersStandAlone(m.Value, keys):
			c.problem(key, placeholderEnclosed, message.Clip(m.String(), 120))
		default:
			c.holes = append(c.holes, hole{matcher: labels.Matcher{Type: m.Type, Name: m.Name, Value: m.Value}, keys: keys, guard: key != "query"})
		}
	}
}

// placeholdersStandAlone reports whether a group put in each placeholder's place is read as one.
func placeholdersStandAlone(pattern string, keys []string) bool {
	request := backends.Request{Namespace: "x", Name: "x"}
	for _, key := range keys {
		request.Selector = append(request.Selector, backends.Requirement{Key: key, Operator: backends.Equals, Values: []string{"x"}})
	}
	groups := func(group string) int {
		filled, _ := backends.Bind(request).Fill(pattern, func(string) string { return group })
		re, err := regexp.Compile(filled)
		if err != nil {
			return -1
		}
		return re.NumSubexp()
	}
	plain := groups("(?:x)")
	return plain >= 0 && groups("(x)") == plain+len(keys)
}
