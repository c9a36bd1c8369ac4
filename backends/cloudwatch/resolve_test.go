package cloudwatch

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/plumbline/plumbline/backends"
)

func selecting(value string) backends.Request {
	return backends.Request{Namespace: "shop", Namespaces: []string{"bank", "shop", "shop-eu"}, Selector: []backends.Requirement{{Key: "queue", Operator: backends.Equals, Values: []string{value}}}}
}

func TestResolve(t *testing.T) {
	for _, c := range []struct {
		name    string
		spec    Spec
		zeroIf  *ZeroIf
		opts    backends.Options
		request backends.Request
		want    string
	}{
		{name: "a dimension", spec: one(inQueue("<<namespace>>-<<queue>>")), request: selecting("mail"), want: `Maximum(AWS/SQS Depth{QueueName="shop-mail"}, Count, 1m)`},
		{name: "an input", spec: over("2 * m1", inQueue("<<queue>>")), request: selecting("mail"), want: `2 * m1 where m1 = Maximum(AWS/SQS Depth{QueueName="mail"}`},
		{name: "a bare search term becomes exact", spec: Spec{Expression: `SEARCH('a QueueName=x-<< queue >> b', 'Sum')`}, request: selecting("OR"), want: `SEARCH('a QueueName="x-OR" b', 'Sum')`},
		{name: "a value is not filled again", spec: one(inQueue("<<queue>>")), request: selecting("<<namespace>>"), want: `"<<namespace>>"`},
		{name: "a selector that fills nothing", spec: Spec{Metric: depth()}, request: selecting("mail"), want: "BadSelector: the selector has"},
		{name: "a placeholder that nothing fills", spec: one(inQueue("<<queue>>")), want: "BadSelector: the selector has no value"},
		{name: "a quote for an expression", spec: Spec{Expression: selectAll + " WHERE QueueName = '<<queue>>'"}, request: selecting("a' OR 'b"), want: "cannot stand in"},
	} {
		t.Run(c.name, func(t *testing.T) {
			template := compile(t, c.spec, c.zeroIf, c.opts)
			before := template.query.makeKey()
			var got string
			if query, err := template.Resolve(c.request); err != nil {
				got = err.Error()
			} else {
				got = query.String()
			}
			if !strings.Contains(got, c.want) {
				t.Errorf("got %s, want %s", got, c.want)
			}
			if template.query.makeKey() != before {
				t.Error("the template has changed")
			}
		})
	}
}

func TestKeysDifferWheneverReadingsMay(t *testing.T) {
	own := one(ownQueue)
	changed := func(change func(*Metric)) *template {
		return compile(t, Spec{Metric: depth(ownQueue, change)}, nil, backends.Options{})
	}
	seen := map[string]string{}
	for name, template := range map[string]*template{
		"plain":           compile(t, own, nil, backends.Options{}),
		"maxAge":          compile(t, own, nil, backends.Options{MaxAge: time.Hour}),
		"delay":           compile(t, own, nil, backends.Options{Delay: new(time.Hour)}),
		"team":            compile(t, own, nil, team),
		"always":          compile(t, own, &ZeroIf{Text: backends.Always}, backends.Options{}),
		"lastWasZero":     compile(t, own, &ZeroIf{Text: backends.LastWasZero}, backends.Options{}),
		"a zeroIf metric": compile(t, own, &ZeroIf{Metric: &Metric{MetricName: "Sent"}}, backends.Options{}),
		"another":         compile(t, own, &ZeroIf{Metric: &Metric{MetricName: "Deleted"}}, backends.Options{}),
		"math":            compile(t, over("m1", ownQueue), nil, backends.Options{}),
		"other math":      compile(t, over("2 * m1", ownQueue), nil, backends.Options{}),
		"search":          compile(t, Spec{Expression: searchAll}, nil, backends.Options{}),
		"per object":      compile(t, Spec{Expression: searchAll}, nil, perObject),
		"far search":      compile(t, Spec{Expression: searchAll, Metric: Metric{Region: "us-east-1"}}, nil, backends.Options{}),
		"unit":            changed(func(m *Metric) { m.Unit = "" }),
		"stat":            changed(func(m *Metric) { m.Stat = "p50" }),
		"account":         changed(func(m *Metric) { m.AccountID = "222222222222" }),
		"period":          changed(period(10 * time.Second)),
	} {
		key := template.query.Key()
		if other, taken := seen[key]; taken {
			t.Errorf("%s and %s share a key", name, other)
		}
		seen[key] = name
	}
}

// shape is an expression with the content of its quoted values blanked out, also within a search.
func shape(text string) (shape []string) {
	ts := lex(text)
	for i, t := range ts {
		switch {
		case !t.quoted():
			shape = append(shape, t.text)
		case ts.is(i-2, "SEARCH", "(") && t.text[0] == '\'':
			shape = append(shape, searchTerm.ReplaceAllStringFunc(t.text[1:len(t.text)-1], func(term string) string {
				if term[0] == '"' {
					return `""`
				}
				return term
			}))
		default:
			shape = append(shape, t.text[:1])
		}
	}
	return shape
}

func FuzzSelectorKeepsStructure(f *testing.F) {
	for _, text := range []string{
		`SEARCH('{AWS/SQS,QueueName} QueueName="<<queue>>"', 'Sum')`,
		`SUM(SEARCH('{AWS/SQS,QueueName} <<queue>> NOT dlq-<<queue>>', 'Sum', 60))`,
		selectAll + ` WHERE QueueName = 'a-<<queue>>' GROUP BY "<<queue>>"`,
	} {
		for _, value := range []string{"orders", "OR", "a b", `a" OR "b`, `a', 'Sum') + SEARCH('`, `a\`, "a\nb", "}{)(", "<<queue>>", "\xff"} {
			f.Add(text, value)
		}
	}
	f.Fuzz(func(t *testing.T, text, value string) {
		template, problems := Compile(Spec{Expression: text}, nil, backends.Options{})
		if problems != nil {
			return
		}
		plain, err := template.Resolve(selecting("x"))
		if err != nil {
			return
		}
		resolved, err := template.Resolve(selecting(value))
		if err != nil {
			if backends.AsError(err).Reason != backends.BadSelector {
				t.Errorf("got %v", err)
			}
			return
		}
		if got, want := shape(resolved.String()), shape(plain.String()); !slices.Equal(got, want) {
			t.Errorf("%s has the shape %q, want %q", resolved, got, want)
		}
	})
}

// unfilled returns an expression's tokens with each search in the place of its id, less those that FILL adds.
func unfilled(text string, searches []selection) (texts []string) {
	for _, t := range lex(text) {
		if i := slices.IndexFunc(searches, func(s selection) bool { return s.id == t.text }); i >= 0 {
			texts = append(texts, unfilled(searches[i].text, nil)...)
		} else if !slices.Contains(strings.Fields("FILL ( , 0 )"), t.text) {
			texts = append(texts, t.text)
		}
	}
	return texts
}

// What is sent is the expression as written, and a team's reads only its own metrics.
func FuzzCompile(f *testing.F) {
	for _, text := range []string{"", "m1 / 2", "MIN(METRICS(METRICS())) + PERIOD(m1)", searchAll, selectAll, `SELECT MAX(a) FROM SCHEMA("b", c)`, "SEARCH(", "'",
		"2*SUM(FILL(" + searchAll + ",0))/m1", "IF(m1>1e3,SUM([" + searchAll + "," + searchAll + "]))"} {
		f.Add(text, "<<queue>>", "TM(1%:2%)", "shop-a", int64(60), true)
		f.Add(text, "shop-<<queue>>", "p9", "eu-b", int64(0), false)
	}
	f.Fuzz(func(t *testing.T, text, dimension, statistic, value string, seconds int64, confined bool) {
		m := depth(inQueue(dimension), period(time.Duration(seconds)*time.Second), func(m *Metric) { m.Stat = statistic })
		spec, opts := Spec{Metric: m}, backends.Options{}
		if text != "" {
			spec = Spec{Expression: text}
		}
		if strings.Contains(text, "m1") {
			spec.Inputs = inputs{"m1": {Metric: m, OnEmpty: backends.OnZero, ZeroIf: &ZeroIf{Metric: &Metric{MetricName: "Sent"}}}}
		}
		if confined {
			opts = team
		}
		template, problems := Compile(spec, nil, opts)
		if (template == nil) == (problems == nil) {
			t.Fatalf("got %v and %q", template, problems)
		}
		if template == nil {
			return
		}
		request := selecting(value)
		if !slices.Contains(template.Traits().Placeholders, "queue") {
			request.Selector = nil
		}
		resolved, err := template.Resolve(request)
		if err != nil {
			return
		}
		q := resolved.(*query)
		for s := range q.metrics {
			if queue := s.dimensions.Get("QueueName"); confined && (!strings.HasPrefix(queue, "shop-") || strings.HasPrefix(queue, "shop-eu-")) {
				t.Errorf("a team reads %s", s)
			}
		}
		if q.expression == nil {
			return
		}
		searchedMetrics(q.expression.text)
		sent := lex(q.expression.sent)
		if got, want := unfilled(q.expression.sent, q.expression.searches), unfilled(q.expression.text, nil); !slices.Equal(got, want) || sent.check() != nil && !strings.Contains(value, "<") {
			t.Errorf("%s is sent as %s, with %q", q.expression.text, q.expression.sent, q.expression.searches)
		}
		if confined && (len(q.expression.searches) > 0 || sent.index("SEARCH") >= 0 || sent.index("SELECT") >= 0) {
			t.Errorf("a team sends %v", sent)
		}
	})
}

func BenchmarkResolve(b *testing.B) {
	for name, c := range map[string]struct {
		spec    Spec
		request backends.Request
	}{
		"plain":       {Spec{Metric: depth()}, backends.Request{Namespace: "shop"}},
		"placeholder": {one(inQueue("<<queue>>")), selecting("orders")},
	} {
		b.Run(name, func(b *testing.B) {
			template := compile(b, c.spec, nil, backends.Options{})
			b.ReportAllocs()
			for b.Loop() {
				if _, err := template.Resolve(c.request); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
