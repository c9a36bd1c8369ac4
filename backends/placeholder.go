package backends

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/plumbline/plumbline/backends/message"
)

// The placeholders that a selector cannot fill.
const (
	NamespaceKey = "namespace"
	NameKey      = "name"
)

// A key is what Kubernetes allows as a label's.
var placeholder = regexp.MustCompile(`<<\s*([A-Za-z0-9][A-Za-z0-9_./-]*)\s*>>`)

// Placeholders returns the keys of the placeholders in text, in order. It fails on a << that opens
// none, which would otherwise reach the backend as it is and match nothing.
func Placeholders(text string) ([]string, error) {
	if rest := placeholder.ReplaceAllString(text, " "); strings.Contains(rest, "<<") {
		return nil, fmt.Errorf("%q holds a malformed placeholder; write it as <<key>>", message.Clip(text, 80))
	}
	var keys []string
	for _, match := range placeholder.FindAllStringSubmatch(text, -1) {
		keys = append(keys, match[1])
	}
	return keys, nil
}

// Binding fills the placeholders of one request, and keeps account of the selector, so that no
// requirement is ever dropped.
type Binding struct {
	request Request
	used    []bool
}

// Bind starts on a request.
func Bind(request Request) *Binding {
	return &Binding{request: request, used: make([]bool, len(request.Selector))}
}

// Fill replaces each placeholder in text by its one value, passed through escape if that is not nil.
func (b *Binding) Fill(text string, escape func(string) string) (string, error) {
	return b.fill(text, false, func(values []string) string {
		if escape == nil {
			return values[0]
		}
		return escape(values[0])
	})
}

// FillRegexp replaces each placeholder in a regular expression by a group that matches exactly its
// values, which may come from an "in" requirement.
func (b *Binding) FillRegexp(text string) (string, error) {
	return b.fill(text, true, func(values []string) string {
		return "(?:" + Alternation(values) + ")"
	})
}

// Alternation returns a regular expression for exactly these texts.
func Alternation(values []string) string {
	quoted := make([]string, len(values))
	for i, value := range values {
		quoted[i] = regexp.QuoteMeta(value)
	}
	return strings.Join(quoted, "|")
}

// Rest is called after the last Fill. It returns the requirements on the keys in filters, which
// the caller must apply, and fails if any other requirement has filled no placeholder.
func (b *Binding) Rest(filters []string) ([]Requirement, error) {
	var rest []Requirement
	for i, requirement := range b.request.Selector {
		switch {
		case b.used[i]:
		case slices.Contains(filters, requirement.Key):
			rest = append(rest, requirement)
		case requirement.Key == NamespaceKey:
			return nil, Errorf(BadSelector, "remove it from the HPA's selector",
				"the selector has %q, but <<namespace>> is always the HPA's own", requirement)
		default:
			return nil, Errorf(BadSelector,
				fmt.Sprintf("remove it from the HPA's selector, or use it in the metric as <<%s>> or, on Prometheus, under filters", requirement.Key),
				"the selector has %q, which this metric cannot apply", requirement)
		}
	}
	return rest, nil
}

func (b *Binding) fill(text string, several bool, render func([]string) string) (string, error) {
	var filled strings.Builder
	end := 0
	for _, at := range placeholder.FindAllStringSubmatchIndex(text, -1) {
		values, err := b.values(text[at[2]:at[3]], several)
		if err != nil {
			return "", err
		}
		filled.WriteString(text[end:at[0]] + render(values))
		end = at[1]
	}
	return filled.String() + text[end:], nil
}

func (b *Binding) values(key string, several bool) ([]string, error) {
	switch {
	case key == NamespaceKey && b.request.Namespace == "":
		return nil, Errorf(BadSelector, "ask for it within a namespace", "the query uses <<namespace>>, but the request has none")
	case key == NamespaceKey:
		return []string{b.request.Namespace}, nil
	case key == NameKey && b.request.Name == "":
		return nil, Errorf(BadSelector, "use it in an Object metric, or take <<name>> out of the query",
			"the query uses <<name>>, but the request is not for one object")
	case key == NameKey:
		return []string{b.request.Name}, nil
	}
	fix := fmt.Sprintf("give the HPA's metric selector a value for %s under matchLabels", key)
	failure := Errorf(BadSelector, fix, "the selector has no value for <<%s>>", key)
	for i, requirement := range b.request.Selector {
		if requirement.Key != key {
			if len(message.Nearest(key, []string{requirement.Key}, 1)) > 0 {
				failure = Errorf(BadSelector, fix, "the selector has no value for <<%s>>, only for %s", key, requirement.Key)
			}
			continue
		}
		fits := requirement.Operator == Equals || (several && requirement.Operator == In)
		if fits && len(requirement.Values) > 0 && !slices.Contains(requirement.Values, "") {
			b.used[i] = true
			return requirement.Values, nil
		}
		failure = Errorf(BadSelector, fix,
			"%q cannot fill <<%s>>, which takes a non-empty =, or \"in\" within a regex matcher", requirement, key)
	}
	return nil, failure
}
