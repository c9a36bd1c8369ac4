package prometheus

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/promql/parser"

	"github.com/plumbline/plumbline/backends"
)

func term(key string, operator backends.Operator, values ...string) backends.Requirement {
	return backends.Requirement{Key: key, Operator: operator, Values: values}
}

func request(terms ...backends.Requirement) backends.Request {
	return backends.Request{Namespace: "shop", Name: "web", Selector: terms}
}

func TestResolve(t *testing.T) {
	method := []string{"method"}
	tests := []struct {
		name    string
		spec    Spec
		request backends.Request
		want    string
	}{
		{"placeholders are filled", Spec{Query: `x{ns="<<namespace>>",o="<<name>>",q="a-<<queue>>"}`},
			request(term("queue", backends.Equals, "orders")), `x{ns="shop",o="web",q="a-orders"}`},
		{"in fills a regex, escaped", Spec{Query: `x{q=~"<<queue>>-.*"}`},
			request(term("queue", backends.In, "a.b", "c")), `x{q=~"(?:a\\.b|c)-.*"}`},
		{"in cannot fill =", Spec{Query: `x{q="<<queue>>"}`}, request(term("queue", backends.In, "a", "b")), "BadSelector"},
		{"a placeholder needs a value", Spec{Query: `x{q="<<queue>>"}`}, request(), "BadSelector"},
		{"a guard's placeholder too", Spec{Query: `x`, ValidIf: `y{q="<<queue>>"}`}, request(), "BadSelector"},
		{"a requirement is never dropped", Spec{Query: `x`}, request(term("queue", backends.Equals, "a")), "BadSelector"},
		{"a filter reaches every selector", Spec{Query: `rate(x[1m]) / max_over_time(y[5m:] offset 1m)`, Filters: method},
			request(term("method", backends.Equals, "GET")), `rate(x{method="GET"}[1m]) / max_over_time(y{method="GET"}[5m:] offset 1m)`},
		{"a filter applies although a guard has its placeholder", Spec{Query: `x`, ValidIf: `y{m="<<method>>"}`, Filters: method},
			request(term("method", backends.Equals, "GET")), `x{method="GET"}`},
		{"every operator has a matcher", Spec{Query: `x`, Filters: []string{"a", "b", "c", "d", "e"}},
			request(term("a", backends.NotEquals, "1"), term("b", backends.In, "1", "2"), term("c", backends.NotIn, "1.0"),
				term("d", backends.Exists), term("e", backends.DoesNotExist)), `x{a!="1",b=~"1|2",c!~"1\\.0",d!="",e=""}`},
		{"a key with dots is quoted", Spec{Query: `x`, Filters: []string{"k8s.io/app"}},
			request(term("k8s.io/app", backends.Equals, "a")), `x{"k8s.io/app"="a"}`},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			var got string
			if q, err := mustCompile(t, tt.spec, "", backends.Options{}).Resolve(tt.request); err != nil {
				got = string(backends.AsError(err).Reason)
			} else {
				got = q.String()
			}
			if got != tt.want {
				t.Errorf("got %s, want %s", got, tt.want)
			}
		})
	}
}

func TestKeysDifferWheneverReadingsCould(t *testing.T) {
	key := func(spec Spec, zeroIf string, opts backends.Options, terms ...backends.Requirement) string {
		q, err := mustCompile(t, spec, zeroIf, opts).Resolve(request(terms...))
		if err != nil {
			t.Fatal(err)
		}
		return q.Key()
	}
	x, none := Spec{Query: "x", Filters: []string{"a"}}, backends.Options{}
	keys := []string{
		key(x, "", none),
		key(x, "y", none),
		key(x, backends.Always, none),
		key(Spec{Query: "x", ValidIf: "y"}, "", none),
		key(x, "", backends.Options{MaxAge: time.Minute}),
		key(x, "", backends.Options{ObjectLabel: "pod"}),
		key(x, "", backends.Options{Tenant: team}),
		key(Spec{Query: `x{namespace="shop"}`}, "", backends.Options{Tenant: &backends.Tenant{Namespace: "shop"}}),
		key(Spec{Query: `x{namespace="shop"}`}, "", none),
		key(x, "", none, term("a", backends.Equals, "1")),
		key(x, "", none, term("a", backends.NotEquals, "1")),
		key(x, `y{b="<<b>>"}`, none, term("b", backends.Equals, "1")),
		key(x, `y{b="<<b>>"}`, none, term("b", backends.Equals, "2")),
	}
	for i, k := range keys {
		if first := slices.Index(keys, k); first != i {
			t.Errorf("queries %d and %d share the key %s", first, i, k)
		}
	}
	if a, b := key(Spec{Query: "sum( x )"}, "", none), key(Spec{Query: "sum(x)"}, "", none); a != b {
		t.Errorf("one query has the keys %s and %s", a, b)
	}
}

// sent parses the value and the probes that an audit begins with, however many calls they would take.
func sent(t *testing.T, q backends.Query) parser.Expr {
	t.Helper()
	f := newBackend(nil).newFetch(q.(*query), backends.FetchOptions{Audit: true}, memory{})
	value := f.prepare()
	probes := f.pending
	f.pending = nil
	text, _ := f.compose(value)
	for _, p := range probes {
		text += " or (" + p.text + ")"
	}
	e, err := promQL.ParseExpr(text)
	if err != nil {
		t.Fatalf("%s became %s: %v", q, text, err)
	}
	return e
}

// checkSelectorValue requires a value to change nothing in the query as sent but the matchers'
// values, and those to match the value and nothing like it.
func checkSelectorValue(t *testing.T, value string) {
	t.Helper()
	template := mustCompile(t, Spec{
		Query: `sum(rate(x{eq="<<a>>"}[2m])) / sum(y{re=~"<<b>>"})`, ValidIf: `z{eq="<<a>>"}`, Filters: []string{"eq2", "re2"},
	}, `w{re=~"<<b>>"}`, backends.Options{})
	shape := func(value string) string {
		q, err := template.Resolve(request(term("a", backends.Equals, value), term("b", backends.In, value),
			term("eq2", backends.Equals, value), term("re2", backends.In, value)))
		if err != nil {
			t.Fatalf("%q: %v", value, err)
		}
		e := sent(t, q)
		for _, s := range selectors(e) {
			for i, m := range s.LabelMatchers {
				if m.Name == nameLabel {
					continue
				}
				if !m.Matches(value) || m.Matches(value+"x") || m.Matches("x"+value) || m.Matches("") {
					t.Fatalf("%s does not match exactly %q", m, value)
				}
				s.LabelMatchers[i] = &labels.Matcher{Type: m.Type, Name: m.Name}
			}
		}
		return e.String()
	}
	if got, want := shape(value), shape("plain"); got != want {
		t.Fatalf("%q changed the query from\n%s to\n%s", value, want, got)
	}
}

func TestNoSelectorValueChangesTheStructure(t *testing.T) {
	pieces := []string{`"`, `'`, "`", `\`, `}`, `{`, `)`, `(`, `|`, `.*`, `,`, "\n", "\x00", `#`, ` or `, `<<a>>`, `$1`, `\E`, `[`, `é`, `a`, `^`, `(?i)`}
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		var value strings.Builder
		for range 1 + random.IntN(6) {
			value.WriteString(pieces[random.IntN(len(pieces))])
		}
		checkSelectorValue(t, value.String())
	}
}

func FuzzSelectorValue(f *testing.F) {
	f.Add(`a"} or secret{b="`)
	f.Add(strings.Repeat("^", 2000))
	f.Fuzz(func(t *testing.T, value string) {
		// Kubernetes lets no such value through, and PromQL has no way to write one.
		if value != "" && !strings.ContainsRune(value, utf8.RuneError) {
			checkSelectorValue(t, value)
		}
	})
}

// FuzzCompile requires whatever compiles for a team to be sent as valid PromQL, confined throughout.
func FuzzCompile(f *testing.F) {
	for _, seed := range []string{
		`sum by (pod) (rate(x{a="<<a>>"}[5m])) / on (pod) group_left y offset 1m`,
		`max_over_time(timestamp((x))[10m:1m] @ 100) or absent({__name__=~"a|b"})`,
		`label_replace(topk(scalar(k), -x{namespace="bank"}), "pod", "$1", "i", "(.*)") > bool 2 ^ -1`,
		`increase(x[2m * 2]) unless {"a.b", "c.d"=~"<<a>>.*"}`, `time()`, `x[5m]`, `"text"`, `rate()`,
	} {
		f.Add(seed, false)
		f.Add(seed, true)
	}
	f.Fuzz(func(t *testing.T, text string, long bool) {
		opts := backends.Options{Tenant: team, ObjectLabel: "pod"}
		if long {
			opts = backends.Options{Tenant: team, MaxAge: time.Hour}
		}
		template, problems := Compile(Spec{Query: text, Filters: []string{"a"}}, "up == 1", opts)
		if len(problems) > 0 {
			return
		}
		q, err := template.Resolve(request(term("a", backends.Equals, "1")))
		if err != nil {
			return
		}
		for _, s := range selectors(sent(t, q)) {
			if !slices.ContainsFunc(s.LabelMatchers, func(m *labels.Matcher) bool { return sameMatcher(m, equalTo("namespace", "shop")) }) {
				t.Fatalf("%s, from %q, is not confined", s, text)
			}
		}
	})
}

func TestMatcher(t *testing.T) {
	m, err := Matcher(term("a", backends.In, "1.0", "2"))
	if err != nil || !m.Matches("1.0") || m.Matches("1x0") {
		t.Errorf("got %v, %v; want a matcher of exactly 1.0 and 2", m, err)
	}
	if _, err := Matcher(term("a", "gt", "1")); err == nil {
		t.Error("an unknown operator got a matcher")
	}
}
