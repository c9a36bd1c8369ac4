package backends_test

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/plumbline/plumbline/backends"
)

func TestMessage(t *testing.T) {
	long := strings.Repeat("é", 2000)
	plain := backends.Errorf(backends.Stale, "restart it", "%s stopped", "x")
	huge := backends.Errorf(backends.BackendUnavailable, long, "%s", long)
	for _, row := range []struct {
		name  string
		err   *backends.Error
		shape string
	}{
		{"reason, what was seen, what to do", plain, `^Stale: x stopped; restart it$`},
		{"control characters become spaces", backends.Errorf(backends.BadQuery, "fix", "a\r\n\x1b[2Jb\u202ec"), `^BadQuery: a \[2Jb c; fix$`},
		{"both parts survive a long text", huge, `^BackendUnavailable: é+\.\.\.; é+\.\.\.$`},
		{"a remark follows what was seen", plain.Observe("so did y"), `^Stale: x stopped, and so did y; restart it$`},
		{"advice follows the fix", plain.Advise("or not"), `^Stale: x stopped; restart it \(or not\)$`},
		{"remarks survive a long text", huge.Observe("more").Advise("or not"), `^BackendUnavailable: é+.*, and more; é+.* \(or not\)$`},
		{"a foreign error gets a reason", backends.AsError(errors.New("boom")), `^BackendUnavailable: boom; `},
		{"a wrapped error keeps its reason", backends.AsError(fmt.Errorf("while: %w", plain)), `^Stale: x stopped; restart it$`},
	} {
		t.Run(row.name, func(t *testing.T) {
			got := row.err.Error()
			if !regexp.MustCompile(row.shape).MatchString(got) || len(got) >= 600 || !utf8.ValidString(got) {
				t.Errorf("got %d bytes, %q; want under 600 that match %s", len(got), got, row.shape)
			}
		})
	}
}

func TestBinding(t *testing.T) {
	term := func(key string, operator backends.Operator, values ...string) backends.Requirement {
		return backends.Requirement{Key: key, Operator: operator, Values: values}
	}
	type selector = []backends.Requirement
	orders := term("queue", backends.Equals, "orders")
	for _, row := range []struct {
		name, text string
		regexp     bool
		selector   selector
		want       string
	}{
		{"the request fills namespace and name", "<<namespace>>/<< name >>", false, nil, "shop/web"},
		{"= fills a key, as often as it stands", "<<queue>>-<<queue>>", false, selector{orders}, "orders-orders"},
		{"a value is not expanded again", "<<queue>>", false, selector{term("queue", backends.Equals, "<<namespace>>")}, "<<namespace>>"},
		{"in fills a regexp, escaped", "x<<queue>>", true, selector{term("queue", backends.In, "a.b", "c")}, `x(?:a\.b|c)`},
		{"in fills nothing else", "<<queue>>", false, selector{term("queue", backends.In, "a", "b")}, `BadSelector: "queue in (a,b)" cannot fill`},
		{"an empty value fills nothing", "<<queue>>", false, selector{term("queue", backends.Equals, "")}, `BadSelector: "queue=" cannot fill`},
		{"!= fills nothing", "<<queue>>", true, selector{term("queue", backends.NotEquals, "a")}, `BadSelector: "queue!=a" cannot fill`},
		{"a misspelled key is named", "<<queue>>", false, selector{term("qeue", backends.Equals, "a")}, "BadSelector: the selector has no value for <<queue>>, only for qeue"},
		{"a selector cannot change the namespace", "<<namespace>>", false, selector{term("namespace", backends.Equals, "bank")}, `BadSelector: the selector has "namespace=bank"`},
		{"a second term on a key is not dropped", "<<queue>>", false, selector{orders, term("queue", backends.Exists)}, `BadSelector: the selector has "queue"`},
		{"a filter is handed back", "<<queue>>", false, selector{orders, term("method", backends.DoesNotExist)}, "orders !method"},
	} {
		t.Run(row.name, func(t *testing.T) {
			binding := backends.Bind(backends.Request{Namespace: "shop", Name: "web", Selector: row.selector})
			var got string
			var err error
			if row.regexp {
				got, err = binding.FillRegexp(row.text)
			} else {
				got, err = binding.Fill(row.text, nil)
			}
			if err == nil {
				var rest []backends.Requirement
				rest, err = binding.Rest([]string{"method"})
				for _, requirement := range rest {
					got += " " + requirement.String()
				}
			}
			wanted := got == row.want
			if err != nil {
				wanted = strings.HasPrefix(row.want, "BadSelector") && strings.HasPrefix(err.Error(), row.want)
			}
			if !wanted {
				t.Errorf("got %q, %v; want %q", got, err, row.want)
			}
		})
	}
}

func TestPlaceholders(t *testing.T) {
	if keys, err := backends.Placeholders("<<a>> and <<app.kubernetes.io/name>>"); err != nil || !slices.Equal(keys, []string{"a", "app.kubernetes.io/name"}) {
		t.Errorf("got %q, %v", keys, err)
	}
	for _, text := range []string{"<<queue>", "<<>>", "<<.LabelMatchers>>", "<<a b>>"} {
		if _, err := backends.Placeholders(text); err == nil {
			t.Errorf("%q is accepted", text)
		}
	}
}

func TestDuration(t *testing.T) {
	const refused = -1
	for text, want := range map[string]time.Duration{
		"90s": 90 * time.Second, "90": 90 * time.Second, " 1.5 ": 1500 * time.Millisecond, "1h30m": 90 * time.Minute,
		"2d": 48 * time.Hour, "0": 0, "-5": refused, "": refused, "5 minutes": refused, "NaN": refused, "1e400": refused,
	} {
		var got backends.Duration
		if err := got.UnmarshalText([]byte(text)); err != nil {
			got = refused
		}
		if time.Duration(got) != want {
			t.Errorf("%q: got %v, want %v", text, time.Duration(got), want)
		}
	}
}
