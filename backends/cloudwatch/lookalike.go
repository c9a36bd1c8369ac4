package cloudwatch

import (
	"context"
	"slices"
	"strings"

	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/backends/message"
)

const (
	maxSuggestions = 3
	fixDimensions  = "set dimensions to exactly one published set"
)

// lookalike explains a metric that has had no datapoint in two weeks, by what exists instead.
func (sh *share) lookalike(ctx context.Context, m metric, t tenant) (*backends.Diagnosis, error) {
	s := comparison{share: sh, wanted: m, tenant: t}
	if err := s.run(ctx); err != nil {
		return nil, err
	}
	return s.diagnose(), nil
}

// successor explains a metric that stopped hours ago because its publisher added a dimension. It
// returns nil if there is no sign of that.
func (sh *share) successor(ctx context.Context, m metric) *backends.Diagnosis {
	// Whatever has all the dimensions of a team's metric is the team's too.
	s, filter := comparison{share: sh, wanted: m}, listFilter{namespace: m.namespace, name: m.name, recent: true}
	truncated, err := s.gather(ctx, filter)
	if truncated {
		filter.dimensions = m.dimensions
		truncated, err = s.gather(ctx, filter)
	}
	wider := s.where(s.wider)
	if err != nil || truncated || len(wider) == 0 || slices.ContainsFunc(wider, s.same) {
		return nil
	}
	return diagnosis(backends.OtherDimensions, fixDimensions, "%s has stopped, but is still published with the dimensions %s",
		m, s.nearest(oneOfEachSchema(s.rank(wider)), listed.dimensionsText))
}

// comparison compares a metric with those that exist.
type comparison struct {
	share  *share
	wanted metric
	tenant tenant
	known  []listed
}

// gather adds a listing to what is known. What the tenant may not read gets no further.
func (s *comparison) gather(ctx context.Context, filter listFilter) (truncated bool, _ error) {
	all, err := s.share.list(ctx, s.wanted, filter)
	s.known = append(s.known, s.tenant.visible(all.metrics)...)
	return all.truncated, err
}

// gatherName lists by the name alone, a listing that hundreds of metrics can share. Only if that is cut
// short does it list by dimensions too.
func (s *comparison) gatherName(ctx context.Context) error {
	m := s.wanted
	if truncated, err := s.gather(ctx, listFilter{name: m.name}); !truncated {
		return err
	}
	var names, own backends.Labels
	for _, d := range m.dimensions {
		names = append(names, backends.Label{Name: d.Name})
		if s.tenant.enforces(d.Name) {
			own = append(own, d)
		}
	}
	for _, filter := range []listFilter{
		// Only this one finds the published sets if the name of a dimension is wrong.
		{namespace: m.namespace, name: m.name, dimensions: own},
		{namespace: m.namespace, name: m.name, dimensions: names},
		{name: m.name, dimensions: m.dimensions},
	} {
		if _, err := s.gather(ctx, filter); err != nil {
			return err
		}
	}
	return nil
}

func (s *comparison) run(ctx context.Context) error {
	m := s.wanted
	err := s.gatherName(ctx)
	if err != nil || slices.ContainsFunc(s.known, s.hasName) {
		return err
	}
	before := len(s.known)
	truncated, err := s.gather(ctx, listFilter{namespace: m.namespace})
	if err == nil && (truncated || len(s.known) == before) {
		_, err = s.gather(ctx, listFilter{dimensions: m.dimensions})
	}
	return err
}

func (s *comparison) hasName(other listed) bool {
	return other.namespace == s.wanted.namespace && other.name == s.wanted.name
}

// same reports whether a metric of the wanted name is the wanted one.
func (s *comparison) same(other listed) bool {
	return slices.Equal(other.dimensions, s.wanted.dimensions)
}

// wider reports whether a metric has the wanted name and every wanted dimension, and maybe more.
func (s *comparison) wider(other listed) bool {
	return s.hasName(other) && countEqual(other.dimensions, s.wanted.dimensions) == len(s.wanted.dimensions)
}

func (s *comparison) where(keep func(listed) bool) []listed {
	return slices.DeleteFunc(slices.Clone(s.known), func(other listed) bool { return !keep(other) })
}

// diagnose calls something a mistake only on evidence: many metrics do not exist until their first
// error or message, and names such as Errors are used in many namespaces.
func (s *comparison) diagnose() *backends.Diagnosis {
	m := s.wanted
	sameName := s.where(s.hasName)
	if slices.ContainsFunc(sameName, s.same) {
		return diagnosis(backends.Absent, "wait for its first period to settle", "%s is listed, but has no settled datapoint", m)
	}
	if others := s.where(func(other listed) bool {
		return strings.EqualFold(other.namespace, m.namespace) && strings.EqualFold(other.name, m.name) && equalFold(other.dimensions, m.dimensions)
	}); len(others) > 0 {
		cause := backends.OtherName
		if s.hasName(others[0]) {
			cause = backends.OtherDimensions
		}
		return diagnosis(cause, "correct the letter case, which matters to CloudWatch", "%s does not exist, but %s does", m, s.nearest(others, listed.String))
	}
	if others := s.where(s.elsewhere); len(others) > 0 {
		return diagnosis(backends.OtherName, "correct namespace", "%s does not exist, but %s does", m, s.nearest(others, listed.String))
	}
	alike := s.where(func(other listed) bool { return s.hasName(other) && sameNames(other.dimensions, m.dimensions) })
	switch {
	case len(sameName) > 0 && (len(alike) == 0 || slices.ContainsFunc(sameName, s.wider)):
		return diagnosis(backends.OtherDimensions, fixDimensions, "%s does not exist: it is published with the dimensions %s", m, s.nearest(oneOfEachSchema(s.rank(sameName)), listed.dimensionsText))
	case len(sameName) > 0:
		cause := backends.OtherValues
		if slices.ContainsFunc(alike, s.misspelt) {
			cause = backends.NearValue
		}
		return diagnosis(cause, "correct the values of dimensions or the HPA's selector",
			"%s does not exist: the nearest that do are %s", m, s.nearest(alike, listed.dimensionsText))
	}
	return s.unknownName()
}

// misspelt reports whether a metric with the wanted dimension names differs by one slip in one value.
func (s *comparison) misspelt(other listed) bool {
	wanted := s.wanted.dimensions
	return countEqual(other.dimensions, wanted) == len(wanted)-1 && slices.ContainsFunc(wanted, func(d backends.Label) bool {
		return message.IsMisspelling(d.Value, other.dimensions.Get(d.Name))
	})
}

// elsewhere reports whether a metric is most likely the wanted one, in another namespace.
func (s *comparison) elsewhere(other listed) bool {
	m := s.wanted
	if other.namespace == m.namespace || !strings.EqualFold(other.name, m.name) {
		return false
	}
	return (len(m.dimensions) > 0 && countEqual(other.dimensions, m.dimensions) == len(m.dimensions)) ||
		!slices.ContainsFunc(s.known, func(other listed) bool { return other.namespace == m.namespace })
}

// unknownName explains a name that its namespace does not have.
func (s *comparison) unknownName() *backends.Diagnosis {
	const fix = "check namespace and metricName, the region and account, and the publisher"
	m := s.wanted
	var names, namespaces []string
	for _, other := range s.known {
		if other.namespace == m.namespace {
			names = append(names, other.name)
		} else {
			namespaces = append(namespaces, other.namespace)
		}
	}
	if i := slices.IndexFunc(names, func(name string) bool { return strings.EqualFold(name, m.name) }); i >= 0 {
		return diagnosis(backends.OtherName, "correct the letter case, which matters to CloudWatch", "%s does not exist, but the name %s does", m, names[i])
	}
	hint, cause := "", backends.Absent
	if slices.ContainsFunc(names, func(name string) bool { return message.IsMisspelling(m.name, name) }) {
		cause = backends.NearName
	}
	if near := message.Nearest(m.name, names, maxSuggestions); len(near) > 0 {
		hint = " (similar names: " + strings.Join(near, ", ") + ")"
	} else if near := message.Nearest(m.namespace, namespaces, maxSuggestions); len(names) == 0 && len(near) > 0 {
		hint = " (similar namespaces: " + strings.Join(near, ", ") + ")"
	}
	return diagnosis(cause, fix, "%s has had no datapoint in two weeks, and no metric of that name was found in the namespace%s", m, hint)
}

// countEqual counts the wanted dimensions that others has with the same value.
func countEqual(others, wanted backends.Labels) (n int) {
	for _, d := range wanted {
		if others.Get(d.Name) == d.Value {
			n++
		}
	}
	return n
}

func sameNames(a, b backends.Labels) bool {
	return slices.EqualFunc(a, b, func(a, b backends.Label) bool { return a.Name == b.Name })
}

// equalFold compares dimensions in any letter case, and so in any order.
func equalFold(a, b backends.Labels) bool {
	return len(a) == len(b) && !slices.ContainsFunc(a, func(x backends.Label) bool {
		return !slices.ContainsFunc(b, func(y backends.Label) bool {
			return strings.EqualFold(x.Name, y.Name) && strings.EqualFold(x.Value, y.Value)
		})
	})
}

func dimensionNames(dimensions backends.Labels) string {
	names := make([]string, len(dimensions))
	for i, d := range dimensions {
		names[i] = d.Name
	}
	return "{" + strings.Join(names, ", ") + "}"
}
