// Package pattern decides which namespace a name outside Kubernetes belongs to, such as a queue's or
// a role's.
package pattern

import (
	"regexp"
	"slices"
	"strings"

	"github.com/plumbline/plumbline/backends"
)

const placeholder = "<<" + backends.NamespaceKey + ">>"

// foreign matches a character that no namespace's name has.
var foreign = regexp.MustCompile(`[^a-z0-9-]`)

// Pattern is text in which * stands for any text, slashes included, and <<namespace>> for a namespace.
type Pattern struct {
	// parts is the text around each <<namespace>>. The zero Pattern has none, and matches nothing.
	parts []string
}

// Parse reports false if text is empty or has any other placeholder.
func Parse(text string) (Pattern, bool) {
	_, malformed := backends.Placeholders(text)
	// Filling takes out the spaces that a placeholder may have.
	plain, err := backends.Bind(backends.Request{Namespace: placeholder}).Fill(text, nil)
	if text == "" || malformed != nil || err != nil {
		return Pattern{}, false
	}
	return Pattern{strings.Split(plain, placeholder)}, true
}

// For returns the pattern's text for one namespace.
func (p Pattern) For(namespace string) string { return strings.Join(p.parts, namespace) }

// Matches reports whether a value fits the pattern for a namespace. It may fit for others too: see
// [Pattern.Owner].
func (p Pattern) Matches(namespace, value string) bool {
	literals := strings.Split(p.For(namespace), "*")
	rest, ok := strings.CutPrefix(value, literals[0])
	if !ok || value == "" {
		return false
	}
	if len(literals) == 1 {
		return rest == ""
	}
	for _, literal := range literals[1 : len(literals)-1] {
		if _, rest, ok = strings.Cut(rest, literal); !ok {
			return false
		}
	}
	return strings.HasSuffix(rest, literals[len(literals)-1])
}

// UsesNamespace reports whether the pattern differs from namespace to namespace.
func (p Pattern) UsesNamespace() bool { return len(p.parts) > 1 }

// Ambiguous reports whether one value can match for two namespaces, as shop-eu-orders does under
// <<namespace>>-*. It cannot if the name is at a fixed distance from one end of the value, and
// stops at the other end or at a character that no namespace has.
func (p Pattern) Ambiguous() bool {
	head, tail := p.ends()
	_, afterName, inHead := strings.Cut(head, placeholder)
	lastName := strings.LastIndex(tail, placeholder)
	delimits := func(text string) bool { return foreign.MatchString(strings.ReplaceAll(text, placeholder, "")) }
	switch {
	case !p.UsesNamespace(), head == p.For(placeholder):
		return false
	case inHead && delimits(afterName), lastName >= 0 && delimits(tail[:lastName]):
		return false
	}
	return true
}

// ends returns the text before the first * and after the last.
func (p Pattern) ends() (head, tail string) {
	literals := strings.Split(p.For(placeholder), "*")
	return literals[0], literals[len(literals)-1]
}

// Competitors returns those of the existing namespaces that may own a value which matches for namespace.
func (p Pattern) Competitors(namespace string, existing []string) []string {
	head, tail := p.ends()
	// Two names that start or end at the same place of a value are one part of the other.
	anchored := strings.Contains(head, placeholder) || strings.Contains(tail, placeholder)
	var competitors []string
	for _, other := range existing {
		if other != namespace && len(other) >= len(namespace) && (!anchored || strings.Contains(other, namespace)) {
			competitors = append(competitors, other)
		}
	}
	slices.Sort(competitors)
	return competitors
}

// Owner returns the namespace that takes a value away from another: the longest of the existing
// ones that the value matches for, unless it is shorter. Two of the same length take it away from
// each other. It returns "" if the value stays with namespace.
func (p Pattern) Owner(namespace, value string, existing []string) string {
	owner := ""
	for _, other := range existing {
		better := len(other) > len(owner) || len(other) == len(owner) && other < owner
		if better && other != namespace && len(other) >= len(namespace) && p.UsesNamespace() &&
			strings.Contains(value, other) && p.Matches(other, value) {
			owner = other
		}
	}
	return owner
}
