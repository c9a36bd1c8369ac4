package cloudwatch

import (
	"cmp"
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
	s := survey{share: sh, wanted: m, tenant: t}
	if err := s.run(ctx); err != nil {
		return nil, err
	}
	return s.conclude(), nil
}

// successor explains a metric that stopped hours ago because its publisher added a dimension. It
// returns nil if there is no sign of that.
func (sh *share) successor(ctx context.Context, m metric) *backends.Diagnosis {
	// Whatever has all the dimensions of a team's metric is the team's too.
	s, filter := survey{share: sh, wanted: m}, listFilter{namespace: m.namespace, name: m.name, recent: true}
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

// survey compares a metric with those that exist.
type survey struct {
	share  *share
	wanted metric
	tenant tenant
	known  []listed
}

// gather adds a listing to what is known. What the tenant may not read gets no further.
func (s *survey) gather(ctx context.Context, filter listFilter) (truncated bool, _ error) {
	all, err := s.share.list(ctx, s.wanted, filter)
	s.known = append(s.known, s.tenant.visible(all.metrics)...)
	return all.truncated, err
}

// gatherName asks the broad question first, since hundreds of metrics can share its answer.
func (s *survey) gatherName(ctx context.Context) error {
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

func (s *survey) run(ctx context.Context) error {
	m := s.wanted
	err := s.gatherName(ctx)
	if err != nil || slices.ContainsFunc(s.known, s.namesake) {
		return err
	}
	before := len(s.known)
	truncated, err := s.gather(ctx, listFilter{namespace: m.namespace})
	if err == nil && (truncated || len(s.known) == before) {
		_, err = s.gather(ctx, listFilter{dimensions: m.dimensions})
	}
	return err
}

func (s *survey) namesake(other listed) bool {
	return other.namespace == s.wanted.namespace && other.name == s.wanted.name
}

// same reports whether a namesake is the wanted metric itself.
func (s *survey) same(other listed) bool { return slices.Equal(other.dimensions, s.wanted.dimensions) }

// wider reports whether a metric is a namesake with every wanted dimension, and maybe more.
func (s *survey) wider(other listed) bool {
	return s.namesake(other) && shared(other.dimensions, s.wanted.dimensions) == len(s.wanted.dimensions)
}

func (s *survey) where(keep func(listed) bool) []listed {
	return slices.DeleteFunc(slices.Clone(s.known), func(other listed) bool { return !keep(other) })
}

// conclude calls something a mistake only on evidence: many metrics do not exist until their first
// error or message, and names such as Errors are used in many namespaces.
func (s *survey) conclude() *backends.Diagnosis {
	m := s.wanted
	namesakes := s.where(s.namesake)
	if slices.ContainsFunc(namesakes, s.same) {
		return diagnosis(backends.Absent, "wait for its first period to settle", "%s is listed, but has no settled datapoint", m)
	}
	if others := s.where(func(other listed) bool {
		return strings.EqualFold(other.namespace, m.namespace) && strings.EqualFold(other.name, m.name) && equalFold(other.dimensions, m.dimensions)
	}); len(others) > 0 {
		cause := backends.OtherName
		if s.namesake(others[0]) {
			cause = backends.OtherDimensions
		}
		return diagnosis(cause, "correct the letter case, which matters to CloudWatch", "%s does not exist, but %s does", m, s.nearest(others, listed.String))
	}
	if others := s.where(s.elsewhere); len(others) > 0 {
		return diagnosis(backends.OtherName, "correct namespace", "%s does not exist, but %s does", m, s.nearest(others, listed.String))
	}
	alike := s.where(func(other listed) bool { return s.namesake(other) && sameNames(other.dimensions, m.dimensions) })
	switch {
	case len(namesakes) > 0 && (len(alike) == 0 || slices.ContainsFunc(namesakes, s.wider)):
		return diagnosis(backends.OtherDimensions, fixDimensions, "%s does not exist: it is published with the dimensions %s", m, s.nearest(oneOfEachSchema(s.rank(namesakes)), listed.dimensionsText))
	case len(namesakes) > 0:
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
func (s *survey) misspelt(other listed) bool {
	wanted := s.wanted.dimensions
	return shared(other.dimensions, wanted) == len(wanted)-1 && slices.ContainsFunc(wanted, func(d backends.Label) bool {
		return message.IsMisspelling(d.Value, other.dimensions.Get(d.Name))
	})
}

// elsewhere reports whether a metric is most likely the wanted one, in another namespace.
func (s *survey) elsewhere(other listed) bool {
	m := s.wanted
	if other.namespace == m.namespace || !strings.EqualFold(other.name, m.name) {
		return false
	}
	return (len(m.dimensions) > 0 && shared(other.dimensions, m.dimensions) == len(m.dimensions)) ||
		!slices.ContainsFunc(s.known, func(other listed) bool { return other.namespace == m.namespace })
}

// unknownName explains a name that its namespace does not have.
func (s *survey) unknownName() *backends.Diagnosis {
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

// rank puts the metrics most like the wanted one first, whatever their order was.
func (s *survey) rank(others []listed) []listed {
	type scored struct {
		listed
		shared, distance, common int
		text                     string
	}
	wanted := s.wanted.dimensions
	scores := make([]scored, len(others))
	for i, other := range others {
		scores[i] = scored{listed: other, shared: shared(other.dimensions, wanted), text: other.String()}
		scores[i].distance = max(len(other.dimensions)-len(wanted), len(wanted)-len(other.dimensions))
		for _, d := range wanted {
			// The same value under a misspelt name counts, as does a misspelt value.
			if slices.ContainsFunc(other.dimensions, func(o backends.Label) bool { return o.Value == d.Value }) {
				scores[i].common += 2
			}
			scores[i].common += len(message.Nearest(d.Value, []string{other.dimensions.Get(d.Name)}, 1))
		}
	}
	slices.SortFunc(scores, func(a, b scored) int {
		return cmp.Or(b.shared-a.shared, b.common-a.common, a.distance-b.distance, strings.Compare(a.text, b.text))
	})
	var ranked []listed
	for _, score := range slices.CompactFunc(scores, func(a, b scored) bool { return a.text == b.text }) {
		ranked = append(ranked, score.listed)
	}
	return ranked
}

// nearest words the metrics most like the wanted one, as many as fit a message.
func (s *survey) nearest(others []listed, word func(listed) string) string {
	const room = 240
	others = s.rank(others)
	text := word(others[0])
	for _, other := range others[1:min(len(others), maxSuggestions)] {
		if longer := text + " or " + word(other); len(longer) <= room {
			text = longer
		}
	}
	return text
}

func (l listed) String() string { return l.namespace + " " + l.name + l.dimensions.String() }

func (l listed) dimensionsText() string { return l.dimensions.String() }

func oneOfEachSchema(ranked []listed) (firsts []listed) {
	for _, other := range ranked {
		if !slices.ContainsFunc(firsts, func(first listed) bool { return sameNames(first.dimensions, other.dimensions) }) {
			firsts = append(firsts, other)
		}
	}
	return firsts
}

// shared counts the wanted dimensions that others has with the same value.
func shared(others, wanted backends.Labels) (n int) {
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
