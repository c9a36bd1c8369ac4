package cloudwatch

import (
	"strings"

	"github.com/plumbline/plumbline/backends"
)

// confinement is a team's enforceDimensions, with its namespace filled in. Empty allows everything.
type confinement backends.Labels

func confine(tenant *backends.Tenant) confinement {
	if tenant == nil || len(tenant.Dimensions) == 0 {
		return nil
	}
	patterns := tenant.Dimensions.Sorted()
	for i, pattern := range patterns {
		// A pattern that cannot be filled is left empty, which matches nothing.
		patterns[i].Value, _ = backends.Bind(backends.Request{Namespace: tenant.Namespace}).Fill(pattern.Value, nil)
	}
	return confinement(patterns)
}

// broken returns the first pattern that the dimensions do not match.
func (c confinement) broken(dimensions backends.Labels) (backends.Label, bool) {
	for _, pattern := range c {
		if !matches(pattern.Value, dimensions.Get(pattern.Name)) {
			return pattern, true
		}
	}
	return backends.Label{}, false
}

func (c confinement) key() string { return backends.Labels(c).String() }

// check finds at load what it can: a value that a selector fills has to wait for the request.
func (c confinement) check(at place, namespace string, dimensions backends.Labels) {
	for _, pattern := range c {
		written := dimensions.Get(pattern.Name)
		value, err := backends.Bind(backends.Request{Namespace: namespace}).Fill(written, nil)
		switch {
		case written == "":
			at.flaw("this backend lets a team read only metrics whose dimension %s matches %s; add that dimension", pattern.Name, quote(pattern.Value))
		case err == nil && !matches(pattern.Value, value):
			at.key(pattern.Name).flaw("%s=%s is outside what this namespace may read; it must match %s", pattern.Name, quote(value), quote(pattern.Value))
		}
	}
}

// matches compares a value with a pattern in which * stands for any text. Unlike in path.Match,
// that includes the slashes of a load balancer's name.
func matches(pattern, value string) bool {
	parts := strings.Split(pattern, "*")
	rest, ok := strings.CutPrefix(value, parts[0])
	if !ok || value == "" {
		return false
	}
	if len(parts) == 1 {
		return rest == ""
	}
	for _, part := range parts[1 : len(parts)-1] {
		if _, rest, ok = strings.Cut(rest, part); !ok {
			return false
		}
	}
	return strings.HasSuffix(rest, parts[len(parts)-1])
}
