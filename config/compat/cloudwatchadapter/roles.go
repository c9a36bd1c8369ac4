package cloudwatchadapter

import (
	"fmt"
	"strings"

	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/backends/message"
	"github.com/plumbline/plumbline/backends/pattern"
)

// Roles are patterns for the IAM roles that an ExternalMetric may have the adapter assume. In one,
// * stands for any text and <<namespace>> for the object's namespace. The zero value allows none.
type Roles struct{ patterns []pattern.Pattern }

// ParseRoles checks patterns.
func ParseRoles(patterns []string) (Roles, error) {
	var roles Roles
	for _, text := range patterns {
		text = strings.TrimSpace(text)
		p, ok := pattern.Parse(text)
		if !ok || text != "*" && !strings.HasPrefix(text, "arn:") {
			return Roles{}, fmt.Errorf("%s is not a pattern for roles; write one such as arn:aws:iam::123456789012:role/<<namespace>>/*", message.Quote(text))
		}
		roles.patterns = append(roles.patterns, p)
	}
	return roles, nil
}

// claim is a role whose name fits this namespace, and may also fit a longer one, as shop-eu-app fits shop
// and shop-eu. It is checked against the cluster's namespaces at each request.
type claim struct {
	namespace, role string
	// patterns are those that the role may match for some namespace.
	patterns []pattern.Pattern
}

// allow reports whether a pattern gives a role to a namespace. Unless the claim is nil, that holds
// only while no longer namespace gets the role too, by any of the patterns.
func (r Roles) allow(namespace, role string) (bool, *claim) {
	c, allowed := &claim{namespace: namespace, role: role}, false
	for _, p := range r.patterns {
		matches := p.Matches(namespace, role)
		if matches && !p.UsesNamespace() {
			return true, nil
		}
		if allowed = allowed || matches; p.Matches("*", role) {
			c.patterns = append(c.patterns, p)
		}
	}
	if !allowed || len(c.patterns) == 1 && !c.patterns[0].Ambiguous() {
		return allowed, nil
	}
	return true, c
}

// claimedRole is a template that resolves only while its claim holds.
type claimedRole struct {
	backends.Template
	*claim
}

func (t claimedRole) Traits() backends.Traits {
	traits := t.Template.Traits()
	traits.NeedsNamespaces = true
	return traits
}

func (t claimedRole) Resolve(request backends.Request) (backends.Query, error) {
	if len(request.Namespaces) == 0 {
		return nil, backends.Errorf(backends.BackendDenied, "let the adapter list and watch namespaces",
			"without the cluster's namespaces, it is unknown which of them spec.roleArn belongs to")
	}
	for _, p := range t.patterns {
		if owner := p.Owner(t.namespace, t.role, request.Namespaces); owner != "" {
			return nil, backends.Errorf(backends.InvalidConfig, "use a role of this namespace, or ask the administrator to name this one in --externalmetrics-allowed-roles",
				"this namespace may not use the role in spec.roleArn, since it belongs to namespace %s", owner)
		}
	}
	return t.Template.Resolve(request)
}
