package cloudwatch

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/backends/message"
	"github.com/plumbline/plumbline/backends/pattern"
)

// tenant is all that restricts a team's query. The zero tenant is the administrator.
type tenant struct {
	namespace string
	// dimensions is the backend's enforceDimensions. If it is empty, the team may read any metric.
	dimensions []tenantDimension
	// anyLocation lets the team choose a region and an account.
	anyLocation bool
}

// tenantDimension is a dimension that each of a team's metrics must have.
type tenantDimension struct {
	name    string
	pattern pattern.Pattern
	// competitors are the namespaces that may own a value which matches. Only a request knows them.
	competitors []string
}

func newTenant(team *backends.Tenant) tenant {
	if team == nil {
		return tenant{}
	}
	t := tenant{namespace: team.Namespace, anyLocation: team.Unconfined}
	for _, d := range team.Dimensions.Sorted() {
		p, _ := pattern.Parse(d.Value) // What is no pattern matches nothing.
		t.dimensions = append(t.dimensions, tenantDimension{name: d.Name, pattern: p})
	}
	return t
}

func (t tenant) isTeam() bool { return t.namespace != "" }

func (t tenant) confined() bool { return len(t.dimensions) > 0 }

func (t tenant) enforces(dimension string) bool {
	return slices.ContainsFunc(t.dimensions, func(d tenantDimension) bool { return d.name == dimension })
}

// needsNamespaces reports whether it depends on the other namespaces what the team may read.
func (t tenant) needsNamespaces() bool {
	return slices.ContainsFunc(t.dimensions, func(d tenantDimension) bool { return d.pattern.Ambiguous() })
}

// key is equal for two tenants only if they may see the same metrics.
func (t tenant) key() string {
	if !t.confined() {
		return ""
	}
	digest := sha256.New()
	for _, d := range t.dimensions {
		fmt.Fprintf(digest, "%q %q %q", d.name, d.pattern.For(t.namespace), d.competitors)
	}
	return string(digest.Sum(nil))
}

// checkLocation keeps a team in the backend's own region and account.
func (t tenant) checkLocation(at place, m Metric) {
	if m.Region != "" {
		at.key("region").problem("a team cannot set region; remove it, or ask the administrator for a backend there")
	}
	if m.AccountID != "" {
		at.key("accountId").problem("a team cannot set accountId; remove it, or ask the administrator for a backend there")
	}
}

// checkDimensions refuses at load what no request could make the team's own. A value that a
// selector fills, and the claims of other namespaces, are left to authorize.
func (t tenant) checkDimensions(at place, dimensions backends.Labels) {
	for _, d := range t.dimensions {
		written, allowed := dimensions.Get(d.name), message.Quote(d.pattern.For(t.namespace))
		value, err := backends.Bind(backends.Request{Namespace: t.namespace}).Fill(written, nil)
		switch {
		case written == "":
			at.problem("this backend lets a team read only metrics whose dimension %s matches %s; add that dimension", d.name, allowed)
		case err == nil && !d.pattern.Matches(t.namespace, value):
			at.key(d.name).problem("%s=%s is outside what this namespace may read; it must match %s", d.name, message.Quote(value), allowed)
		}
	}
}

// operators are the signs of metric math. The lexer gives those of two characters one by one.
const operators = "+-*/^()[],<>=!&|"

// checkExpression lets a confined team compute with its inputs and do nothing else. It accepts only
// what it knows, since anything new in CloudWatch's language may select metrics by itself.
func (t tenant) checkExpression(at place, e *expression) {
	if !t.confined() {
		return
	}
	ts := lex(e.text)
	if e.selects {
		at.problem("%s may select metrics outside this namespace's, so a team cannot use it on this backend; name each metric under inputs", cmp.Or(ts.selector(), "SELECT"))
		return
	}
	for _, token := range ts {
		switch {
		case strings.Contains(token.text, `\`):
			// CloudWatch might end the string elsewhere than lex does, and find a SEARCH after it.
			at.problem("a team's expression cannot hold a backslash on this backend")
			return
		// An id that is no input, or is called as a function, is refused in anybody's expression.
		case token.id(), token.quoted(), token.number(), slices.Contains(pureWords, token.text), strings.Contains(operators, token.text):
		default:
			at.problem("%s is not known to only compute, so a team cannot use it on this backend", message.Quote(token.text))
			return
		}
	}
}

// among returns the tenant as it stands among the namespaces of a request.
func (t tenant) among(request backends.Request) (tenant, error) {
	if !t.needsNamespaces() {
		return t, nil
	}
	if len(request.Namespaces) == 0 {
		return tenant{}, backends.Errorf(backends.BackendDenied, "let the adapter list and watch namespaces",
			"without the cluster's namespaces, it is unknown which of them a metric belongs to")
	}
	t.dimensions = slices.Clone(t.dimensions)
	for i, d := range t.dimensions {
		if d.pattern.Ambiguous() {
			t.dimensions[i].competitors = d.pattern.Competitors(t.namespace, request.Namespaces)
		}
	}
	return t, nil
}

// authorize returns why the team may not read a metric with these dimensions, or nil.
func (t tenant) authorize(dimensions backends.Labels, reason backends.Reason) *backends.Error {
	for _, d := range t.dimensions {
		value := dimensions.Get(d.name)
		if !d.pattern.Matches(t.namespace, value) {
			return backends.Errorf(reason, "select one that matches "+message.Quote(d.pattern.For(t.namespace)),
				"%s=%s is outside what this namespace may read", d.name, message.Quote(value))
		}
		if owner := d.pattern.Owner(t.namespace, value, d.competitors); owner != "" {
			return backends.Errorf(reason, "read it from that namespace, or give it a name that matches only this one",
				"%s=%s is outside what this namespace may read, since it belongs to namespace %s", d.name, message.Quote(value), owner)
		}
	}
	return nil
}

// visible returns those of the listed metrics that a diagnosis may use, and name to the team.
func (t tenant) visible(metrics []listed) []listed {
	return slices.DeleteFunc(slices.Clone(metrics), func(m listed) bool { return t.authorize(m.dimensions, backends.BadSelector) != nil })
}

// limitCost returns a query's cacheFor and maxAge. Every read is billed, so a short period gets a
// team no more reads than the usual one, unless the backend's defaults.cacheFor allows them. A
// reading is replaced as it reaches maxAge, which therefore has to outlast cacheFor.
func (t tenant) limitCost(period, maxAge time.Duration, backendCacheFor *time.Duration) (cacheFor, raisedMaxAge time.Duration) {
	if !t.isTeam() {
		return min(period, defaultPeriod), maxAge
	}
	if cacheFor = *cmp.Or(backendCacheFor, new(defaultPeriod)); period < min(cacheFor, defaultPeriod) {
		maxAge = max(maxAge, min(cacheFor, defaultPeriod)+period)
	}
	return cacheFor, maxAge
}
