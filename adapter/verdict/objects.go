package verdict

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/config"
)

// Omission is an object that has no trustworthy value.
type Omission struct {
	Object string
	Err    *backends.Error
}

// Objects judges the reading for each of the named objects, of which there is at least one.
//
// An object without a trustworthy value is left out, since the HPA treats a missing pod with care
// and a zero as the truth. It fails if none is left, or if the fault lies in the query.
func (c Case) Objects(names []string) ([]Value, []Omission, *backends.Error) {
	finding, label := c.Reading.Finding, c.Definition.ObjectLabel
	if finding != nil && !finding.Cause.MayBeIdle() {
		_, err := c.without(finding, "")
		return nil, nil, err
	}
	byObject := c.byObject()
	if len(byObject) == 0 && len(c.Reading.Series) > 0 {
		return nil, nil, c.unlabelled()
	}
	if finding == nil && len(c.Reading.Series) > 0 {
		finding = &backends.Finding{
			Cause: backends.Absent,
			Seen:  fmt.Sprintf("the result has series, but none with this %s", label),
			Fix:   fmt.Sprintf("check that the object is scraped, and that the label %s holds its name", label),
		}
	}

	var values []Value
	var omissions []Omission
	for _, name := range names {
		value, err := c.object(name, byObject[name], finding)
		switch {
		case err == nil:
			values = append(values, value)
		case err.Reason == backends.AmbiguousSeries:
			return nil, nil, err
		default:
			omissions = append(omissions, Omission{name, err})
		}
	}
	if len(values) == 0 {
		return nil, omissions, noneLeft(omissions)
	}
	// The HPA adds them up before it takes their mean.
	if Total(values).Number > config.MaxValue {
		return nil, omissions, c.inRange(Total(values).Number, "the sum over all objects")
	}
	return values, omissions, nil
}

// Named lists the objects that the reading has a value or a proof for.
func (c Case) Named() []string {
	names := slices.Collect(maps.Keys(c.byObject()))
	names = slices.AppendSeq(names, maps.Keys(c.Reading.ByObject))
	if proof := c.Reading.Proof; proof != nil {
		names = slices.AppendSeq(names, maps.Keys(proof.Objects))
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (c Case) object(name string, series []backends.Series, absence *backends.Finding) (Value, *backends.Error) {
	if own, found := c.Reading.ByObject[name]; found {
		return c.without(&own, name)
	}
	if len(series) == 0 {
		return c.without(absence, name)
	}
	values, err := c.with(series, name)
	if err != nil {
		return Value{}, err
	}
	return Total(values), nil
}

func (c Case) byObject() map[string][]backends.Series {
	byObject := map[string][]backends.Series{}
	for _, s := range c.Reading.Series {
		if name := s.Labels.Get(c.Definition.ObjectLabel); name != "" {
			byObject[name] = append(byObject[name], s)
		}
	}
	return byObject
}

func (c Case) unlabelled() *backends.Error {
	label, has := c.Definition.ObjectLabel, "no labels"
	if names := labelNames(c.Reading.Series); len(names) > 0 {
		has = "only " + strings.Join(names, ", ")
	}
	return backends.Errorf(backends.DimensionMismatch,
		fmt.Sprintf("keep it in the query, as with sum by (%s), or correct object.label", label),
		"the result lacks the label %s, which names each object: it has %s", label, has)
}

// noneLeft tells of the first object that has something more specific to say than NoData.
func noneLeft(omissions []Omission) *backends.Error {
	first := max(0, slices.IndexFunc(omissions, func(o Omission) bool { return o.Err.Reason != backends.NoData }))
	failure := *omissions[first].Err
	failure.Seen = fmt.Sprintf("for %s, %s", omissions[first].Object, failure.Seen)
	if len(omissions) > 1 {
		failure.Seen = "no selected object has a usable value: " + failure.Seen
	}
	return &failure
}
