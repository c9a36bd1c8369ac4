package prometheus

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/plumbline/plumbline/backends"
)

func TestQueriesThatWouldBeCostlyToParseAreRefused(t *testing.T) {
	const nested, regexps = "nested deeper than the limit", "regular expressions"
	repeat := strings.Repeat
	chain := func(term string, count int) string { return term + repeat(" + "+term, count-1) }
	tests := []struct{ name, query, refusal string }{
		{"a chain of operators", "x" + repeat("+1", 8000), nested},
		{"a chain of words", "x" + repeat(" or 1", 3000), nested},
		{"signs", repeat("-", 16000) + "x", nested},
		{"parentheses", repeat("(", 8000) + "x" + repeat(")", 8000), nested},
		{"parentheses that never close", repeat("(", 16000), nested},
		{"calls", repeat("abs(", 3000) + "x" + repeat(")", 3000), nested},
		{"subqueries", "x" + repeat("[1m:]", 3000), nested},
		{"short chains, one within another", repeat("(", 20) + "x" + repeat(repeat("+1", 100)+")", 20), nested},
		{"a regular expression that repeats", `x{a=~"` + repeat("a{999}", 2000) + `"}`, regexps},
		{"many that do", "x{" + repeat(`a!~"(ab){400}",`, 100) + "}", regexps},
		{"large classes", `x{a=~"` + repeat(`\\pL`, 3000) + `"}`, regexps},

		{"as many weighted terms as there may be selectors", chain(`2 * sum(rate(x{a!="", b!~"c", d=~"e"}[5m]))`, maxSelectors), ""},
		{"many negative matchers", "x{" + repeat(`a!="b",`, 1000) + "}", ""},
		{"operators in a string or a comment", `x{a="` + repeat("(+", 1000) + `"} # ` + repeat("(", 1000), ""},
		{"the names of pods", chain(`x{pod=~"web-[a-z0-9]{8,10}-[a-z0-9]{5}"}`, maxSelectors), ""},
		{"a long list of values", `x{a=~"` + repeat("orders-eu|refunds-us|", 700) + `z"}`, ""},
		{"a host name", `x{host=~"[a-z0-9.-]{1,253}"}`, ""},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			for key, compile := range map[string]func() (backends.Template, []backends.Problem){
				"query": func() (backends.Template, []backends.Problem) {
					return Compile(Spec{Query: test.query}, "", backends.Options{})
				},
				"validIf": func() (backends.Template, []backends.Problem) {
					return Compile(Spec{Query: "x", ValidIf: test.query}, "", backends.Options{})
				},
				"zeroIf": func() (backends.Template, []backends.Problem) {
					return Compile(Spec{Query: "x"}, test.query, backends.Options{})
				},
			} {
				if _, problems := compile(); (problems == nil) != (test.refusal == "") || !strings.Contains(fmt.Sprint(problems), test.refusal) {
					t.Errorf("as %s: got %.300v, want %q", key, problems, test.refusal)
				}
			}
		})
	}
}

// The parser recovers from a panic of its lexer, and checkComplexity does not.
func TestNoShortTextIsTooComplex(t *testing.T) {
	pieces := strings.Fields(`x ( ) [ ] { } " ' \ =~ != = + - @ : , 1 5m 0x . e # or offset step min é ` + "` \xff \x00")
	random := rand.New(rand.NewPCG(1, 2))
	for range 50_000 {
		var text strings.Builder
		for range random.IntN(12) {
			text.WriteString(pieces[random.IntN(len(pieces))])
		}
		if err := checkComplexity(text.String()); err != nil {
			t.Fatalf("%q: %v", text.String(), err)
		}
	}
}
