package strictyaml

import (
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
	promconfig "github.com/prometheus/common/config"
	"go.yaml.in/yaml/v3"

	"github.com/plumbline/plumbline/backends"
)

type inner struct {
	Count int32 `yaml:"count,omitempty"`
}

type sample struct {
	Text   string                       `yaml:"text,omitempty"`
	Number *float64                     `yaml:"number,omitempty"`
	Flag   bool                         `yaml:"flag,omitempty"`
	List   []string                     `yaml:"list,omitempty"`
	Labels backends.Labels              `yaml:"labels,omitempty"`
	Union  *backends.ZeroIf[inner]      `yaml:"union,omitempty"`
	ByID   map[string]inner             `yaml:"byId,omitempty"`
	HTTP   *promconfig.HTTPClientConfig `yaml:"http,omitempty"`
	Inner  inner                        `yaml:",inline"`
}

var roomy = Limits{Bytes: 1 << 20, Nodes: 10_000}

func parse(t *testing.T, text string) *yaml.Node {
	t.Helper()
	roots, problem := Parse([]byte(text), roomy)
	if problem != nil || len(roots) != 1 {
		t.Fatalf("%d documents in %q: %v", len(roots), text, problem)
	}
	return roots[0]
}

func decode(t *testing.T, text string) (got sample) {
	t.Helper()
	if problems := Decode(parse(t, text), &got); problems != nil {
		t.Fatalf("%q: %v", text, problems)
	}
	return got
}

func TestDecodeAndEncode(t *testing.T) {
	tests := []struct {
		name, text string
		want       sample
	}{
		{"numbers and booleans keep their text", "list: [1.10, 007, 1e3, 0x1F, Yes, 2026-01-02]",
			sample{List: []string{"1.10", "007", "1e3", "0x1F", "Yes", "2026-01-02"}}},
		{"quotes do not stop a number", `{number: "2.5", count: ' 3 ', flag: "Yes"}`, sample{Number: new(2.5), Flag: true, Inner: inner{3}}},
		{"a leading zero is not octal", "count: 010", sample{Inner: inner{10}}},
		{"digits may be grouped", "number: 1_000", sample{Number: new(1000.0)}},
		{"zero is not left out", "number: 0", sample{Number: new(0.0)}},
		{"a key without a value is left out", "{number: , labels: null, text: ~}", sample{}},
		{"no labels are not left out", "labels: {}", sample{Labels: backends.Labels{}}},
		{"labels keep their order, in either spelling", "labels: [{name: b, value: 1}, {Name: a, Value: 2}]",
			sample{Labels: backends.Labels{{Name: "b", Value: "1"}, {Name: "a", Value: "2"}}}},
		{"a union takes text", "union: always", sample{Union: &backends.ZeroIf[inner]{Text: "always"}}},
		{"a union takes a mapping", "union: {count: 1}", sample{Union: &backends.ZeroIf[inner]{Metric: &inner{1}}}},
		{"an own key beats a merged one, and the first merged beats the second",
			"byId: {a: &a {count: 1}, b: &b {count: 2}, c: {<<: [*b, *a]}, d: {count: 4, <<: *a}, e: *a}",
			sample{ByID: map[string]inner{"a": {1}, "b": {2}, "c": {2}, "d": {4}, "e": {1}}}},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			if diff := cmp.Diff(test.want, decode(t, test.text)); diff != "" {
				t.Fatal(diff)
			}
			text, err := Encode(test.want)
			if err != nil {
				t.Fatal(err)
			}
			if diff := cmp.Diff(test.want, decode(t, string(text))); diff != "" {
				t.Errorf("written as\n%s%s", text, diff)
			}
		})
	}
}

func TestPrometheusSettingsKeepDefaultsAndSecrets(t *testing.T) {
	const text = "http: {enable_http2: false, bearer_token: one, proxy_url: 'http://u:two@proxy', http_headers: {X-Key: {secrets: [three]}}}"
	written, err := Encode(decode(t, text))
	if err != nil {
		t.Fatal(err)
	}
	got := decode(t, string(written)).HTTP
	if !got.FollowRedirects || got.EnableHTTP2 || got.Authorization.Credentials != "one" ||
		got.ProxyURL.String() != "http://u:two@proxy" || got.HTTPHeaders.Headers["X-Key"].Secrets[0] != "three" {
		t.Errorf("written as\n%s", written)
	}
	for _, secret := range []string{"one", "two", "three"} {
		if Digest(decode(t, text)) == Digest(decode(t, strings.Replace(text, secret, "other", 1))) {
			t.Errorf("the digest ignores the secret %q", secret)
		}
	}
}

func TestDecodeKnownPassesOverUnknownKeysOnly(t *testing.T) {
	var got sample
	problems := DecodeKnown(parse(t, "txet: a\ncount: many\nflag: true"), &got)
	if len(problems) != 1 || problems[0].Line != 2 || !cmp.Equal(got, sample{Flag: true}) {
		t.Errorf("got %+v and %v", got, problems)
	}
}

func TestLines(t *testing.T) {
	line := LinesOf(parse(t, "\na:\n  b: &x\n    - one\n    - two\nc: *x\nd:\n  e: 1\n")).Line
	for path, want := range map[string]int{"": 2, "a b": 3, "a b 1": 5, "a missing deeper": 2, "c 1": 6, "a e": 2, "b": 2, "d e": 8} {
		if got := line(strings.Fields(path)...); got != want {
			t.Errorf("%q is on line %d, want %d", path, got, want)
		}
	}
}

func TestParseLimits(t *testing.T) {
	laughs := "a0: &a0 [x, x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 12; i++ {
		laughs += fmt.Sprintf("a%d: &a%d [%s]\n", i, i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 9))
	}
	nested := func(depth int) string { return strings.Repeat("[", depth) + "x" + strings.Repeat("]", depth) }
	tests := []struct{ name, text, want string }{
		{"as large as allowed", strings.Repeat("x", roomy.Bytes), ""},
		{"larger", strings.Repeat("x", roomy.Bytes+1), "larger than the limit of 1 MiB"},
		{"as deep as allowed", nested(maxDepth), ""},
		{"deeper", nested(maxDepth + 1), "nested deeper"},
		{"many values", "[" + strings.Repeat("x,", 4000) + "]", ""},
		{"too many are refused unparsed", "[" + strings.Repeat("x,", 10_000), "more than the limit of 10000 keys and values"},
		{"aliases that multiply", laughs, "with its aliases expanded, it holds more"},
		{"aliases of a long text", "[&a " + strings.Repeat("x", 500_000) + strings.Repeat(", *a", 9) + "]", "with its aliases expanded, it is larger"},
		{"an alias within itself", "&a [*a]", "an alias contains itself"},
		{"a mapping merged into itself", "&a {<<: *a}", "an alias contains itself"},
		{"Latin-1", "a: b\nc: gr\xfcn", "not text in UTF-8"},
		{"UTF-16 without a byte order mark", "a\x00:\x00 \x00b\x00", "or in UTF-16 with a byte order mark; save the file as UTF-8"},
		{"the same, big-endian", "\x00a\x00:\x00 \x00b", "or in UTF-16 with a byte order mark; save the file as UTF-8"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			_, problem := Parse([]byte(test.text), roomy)
			if (problem == nil) != (test.want == "") || problem != nil && !strings.Contains(problem.Message, test.want) {
				t.Errorf("got %v, want %q", problem, test.want)
			}
		})
	}
}

func TestJSONMayEscapeACharacterAsTwoHalves(t *testing.T) {
	if got := decode(t, `{"text": "\ud83d\uDE00 \\ud83d\\ude00"}`).Text; got != `😀 \ud83d\ude00` {
		t.Errorf("got %q", got)
	}
}

func FuzzTextReadsBackTheSame(f *testing.F) {
	for _, text := range []string{"null", "<<", "<<queue>>", "1.10", "a: b", " a\nb", "a\n\n", "\ta\n", "#", "*", "{a}", "a\r\nb", "\u2028\n", "\uFEFF"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if !utf8.ValidString(text) || len(text) > 1000 {
			return
		}
		want := sample{Text: text, List: []string{text}, Labels: backends.Labels{{Name: text, Value: text}}}
		written, err := Encode(want)
		if err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(want, decode(t, string(written))); diff != "" {
			t.Errorf("written as\n%s%s", written, diff)
		}
	})
}
