package cloudwatchadapter

import (
	"fmt"
	"slices"
	"strings"

	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/backends/message"
)

// Roles are patterns for the IAM roles that an ExternalMetric may have the adapter assume. In one,
// * stands for any text and <<namespace>> for the object's namespace. The zero value allows none.
type Roles struct{ patterns []string }

// ParseRoles checks patterns.
func ParseRoles(patterns []string) (Roles, error) {
	var roles Roles
	for _, pattern := range patterns {
		pattern = strings.TrimSpace(pattern)
		keys, err := backends.Placeholders(pattern)
		if err != nil || pattern != "*" && !strings.HasPrefix(pattern, "arn:") ||
			slices.ContainsFunc(keys, func(key string) bool { return key != backends.NamespaceKey }) {
			return Roles{}, fmt.Errorf("%s is not a pattern for roles; write one such as arn:aws:iam::123456789012:role/<<namespace>>/*", message.Quote(pattern))
		}
		roles.patterns = append(roles.patterns, pattern)
	}
	return roles, nil
}

func (r Roles) allow(namespace, role string) bool {
	return slices.ContainsFunc(r.patterns, func(pattern string) bool {
		filled, err := backends.Bind(backends.Request{Namespace: namespace}).Fill(pattern, nil)
		return err == nil && backends.Matches(filled, role)
	})
}
