package cloudwatch

import (
	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/backends/message"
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
		if !backends.Matches(pattern.Value, dimensions.Get(pattern.Name)) {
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
			at.problem("this backend lets a team read only metrics whose dimension %s matches %s; add that dimension", pattern.Name, message.Quote(pattern.Value))
		case err == nil && !backends.Matches(pattern.Value, value):
			at.key(pattern.Name).problem("%s=%s is outside what this namespace may read; it must match %s", pattern.Name, message.Quote(value), message.Quote(pattern.Value))
		}
	}
}
