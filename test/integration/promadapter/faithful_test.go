package promadapter_test

import (
	_ "embed"
	"iter"
	"strconv"
	"strings"
	"testing"

	"github.com/plumbline/plumbline/config"
	"github.com/plumbline/plumbline/config/compat/prometheusadapter"
)

// Given these series and rules, prometheus-adapter 0.12.0 has the same names and answers, except
// that it cuts a rate such as 4.99999999 down to 4.999.
var (
	// A counter's number is its rate.
	//go:embed testdata/series.txt
	series string
	//go:embed testdata/answers.txt
	answers string
	//go:embed testdata/names.txt
	names string
)

func pairs(text, separator string) iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		for line := range strings.Lines(text) {
			if left, right, _ := strings.Cut(strings.TrimSpace(line), separator); !yield(left, right) {
				return
			}
		}
	}
}

func (s *setup) scrapeShop() {
	for name, number := range pairs(series, " ") {
		value, err := strconv.ParseFloat(number, 64)
		switch {
		case err != nil:
			s.tb.Fatal(err)
		case strings.Contains(name, "_total{"):
			s.prom.SetCounter(name, value)
		default:
			s.prom.SetGauge(name, value)
		}
	}
}

func TestSameAsPrometheusAdapter(t *testing.T) {
	for name, text := range map[string]string{
		"as written":            catchAll + shopRules,
		"with a BOM and CRLF":   "\ufeff" + strings.ReplaceAll(catchAll+shopRules, "\n", "\r\n"),
		"as a ConfigMap's data": "kind: ConfigMap\ndata:\n  config.yaml: |\n    " + strings.ReplaceAll(catchAll+shopRules, "\n", "\n    "),
	} {
		scenario(t, name, func(_ *testing.T, s *setup) {
			s.scrapeShop()
			s.serve(text)
			s.wantProblems()
			s.wantNames(strings.Fields(names)...)
			for question, answer := range pairs(answers, " -> ") {
				s.want(question, answer)
			}
		})
	}
}

// convert puts the native form of rules in force, by way of its text.
func (s *setup) convert(rules string, options prometheusadapter.ConvertOptions) prometheusadapter.Conversion {
	s.tb.Helper()
	options.Flags, options.Env = defaultFlags, s.env
	converted, err := prometheusadapter.Convert(s.tb.Context(), "rules.yaml", []byte(rules), options)
	if err != nil {
		s.tb.Fatal(err)
	}
	text, err := config.Document{
		APIVersion: config.APIVersion, Backends: []config.BackendSpec{*converted.Backend}, Metrics: converted.Metrics,
	}.Encode()
	if err != nil {
		s.tb.Fatal(err)
	}
	s.load(string(text))
	s.wantProblems()
	return converted
}

func TestConvert(t *testing.T) {
	scenario(t, "with discovery, native metrics give the answers of the rules", func(t *testing.T, s *setup) {
		s.scrapeShop()
		if converted := s.convert(catchAll+shopRules, prometheusadapter.ConvertOptions{Discover: true}); len(converted.Lost) > 0 {
			t.Errorf("lost %q", converted.Lost)
		}
		s.wantNames(strings.Fields(names)...)
		for question, answer := range pairs(answers, " -> ") {
			s.want(question, answer)
		}
	})
	scenario(t, "without, it calls nobody and names each pattern as lost", func(t *testing.T, s *setup) {
		s.scrapeShop()
		converted := s.convert(catchAll+shopRules, prometheusadapter.ConvertOptions{SelectorKeys: func(metric string) []string {
			return map[string][]string{"queue_messages": {"queue"}}[metric]
		}})
		if calls := len(s.received()); calls > 0 || len(converted.Lost) != 5 {
			t.Errorf("made %d calls and lost %q; want none, and the five rules with patterns", calls, converted.Lost)
		}
		s.want("pods/*/http_requests_per_minute", "web-1 300, web-2 120")
		s.want("ingresses.networking.k8s.io/front/edge_hits", "front 42")
		s.want("queue_messages?queue=orders", "orders 30")
		s.want("backlog?which=mail", "12")
	})
	scenario(t, "policy and guards are carried over", func(_ *testing.T, s *setup) {
		s.prom.SetGauge(`alive{namespace="shop"}`, 1)
		s.convert(external(`sum(<<.Series>>{<<.LabelMatchers>>})`, `onEmpty: zero, zeroIf: 'alive{<<.LabelMatchers>>}'`), prometheusadapter.ConvertOptions{})
		s.want("depth", "0")
	})
	for name, test := range map[string]struct{ rules, lost string }{
		"a template that branches on a value": {external(`depth<<if eq .LabelValuesByName.q "a">>{q="a"}<<end>>`), "works on a request's values"},
		"a value outside a matcher":           {external(`depth_<<.LabelValuesByName.q>>`), "as a native metric it would be faulty"},
		"a selector key called name":          {external(`depth{q="<<.LabelValuesByName.name>>"}`), "<<name>> means something else"},
		"a selector for half of a query":      {external(`sum(depth{<<.LabelMatchers>>}) / sum(workers)`), "only a part of this query"},
		"a faulty rule":                       {external(`sum(`), "metricsQuery"},
	} {
		scenario(t, "lost: "+name, func(t *testing.T, s *setup) {
			lost := s.convert(test.rules, prometheusadapter.ConvertOptions{SelectorKeys: func(string) []string { return []string{"q"} }}).Lost
			if len(lost) != 1 || !strings.Contains(lost[0].Message, test.lost) {
				t.Errorf("lost %q, want %q", lost, test.lost)
			}
		})
	}
}
