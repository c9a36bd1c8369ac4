package verdict

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/backends/message"
	"github.com/plumbline/plumbline/config"
)

// Omission is an object that has no trustworthy value.
type Omission struct {
	Object string
	Err    *backends.Error
}

// judgeObjects judges the reading for each object.
//
// An object without a trustworthy value is left out, since the HPA treats a missing pod with care
// and a zero as the truth. It fails if none is left, or if the fault lies in the query.
func (c Case) judgeObjects() Verdict {
	byObject := c.byObject()
	if len(byObject) == 0 && len(c.Reading.Series) > 0 {
		return Verdict{Err: c.unlabelled()}
	}
	if err := c.namesWithSuffix(byObject); err != nil {
		return Verdict{Err: err}
	}
	var v Verdict
	for _, name := range c.objects(byObject) {
		values, err := c.judgeSeries(byObject[name], name)
		switch {
		case name == "":
			return Verdict{Err: cmp.Or(err, noObjects)}
		case err == nil:
			v.Values = append(v.Values, Total(values))
		case err.Reason == backends.AmbiguousSeries:
			return Verdict{Err: err}
		default:
			v.Omitted = append(v.Omitted, Omission{name, err})
		}
	}
	if len(v.Values) == 0 {
		return Verdict{Omitted: v.Omitted, Err: noneLeft(v.Omitted)}
	}
	// The HPA adds them up before it takes their mean.
	if total := Total(v.Values).Number; total > config.MaxValue {
		return Verdict{Omitted: v.Omitted, Err: c.inRange(total, "the sum over all objects")}
	}
	return v
}

var noObjects = backends.Errorf(backends.NoData, "ask for one object by its name", "the result is empty, so it names no object")

// objects lists those that the case asks about. It is just "" if the metric has one value, or if the
// choice is left to a reading that names none.
func (c Case) objects(byObject map[string][]backends.Series) []string {
	if c.Objects != nil {
		return c.Objects
	}
	if c.Definition.ObjectLabel == "" {
		return []string{""}
	}
	named := maps.Clone(byObject)
	add := func(name string) { named[name] = byObject[name] }
	for _, i := range needed(c.Reading.Shape) {
		for name, s := range c.Reading.Inputs[i].Samples {
			if name != "" && s.Live+s.Old > 0 {
				add(name)
			}
		}
	}
	if check := c.Reading.ZeroIf; check != nil {
		for name := range check.Objects {
			add(name)
		}
	}
	if len(named) == 0 {
		return []string{""}
	}
	return slices.Sorted(maps.Keys(named))
}

// namesWithSuffix finds a result that has each object under a longer name, such as "web-0:8080", and so
// none under its own.
func (c Case) namesWithSuffix(byObject map[string][]backends.Series) *backends.Error {
	if len(c.Objects) == 0 || slices.ContainsFunc(c.Objects, func(name string) bool { return byObject[name] != nil }) {
		return nil
	}
	labels := slices.Sorted(maps.Keys(byObject))
	for _, name := range c.Objects {
		i, _ := slices.BinarySearch(labels, name)
		for ; i < len(labels) && strings.HasPrefix(labels[i], name); i++ {
			// A dash also joins the parts of a sibling's name, as in "shop-eu". That is no pod's.
			if suffix := labels[i][len(name):]; strings.ContainsAny(suffix[:1], ":./_") || (suffix[0] == '-' && c.Definition.Resource == "pods") {
				label := c.Definition.ObjectLabel
				return backends.Errorf(backends.DimensionMismatch, "cut the suffix off with label_replace, or correct object.label",
					"the label %s holds the object's name with a suffix, as in %s", label, message.Quote(labels[i]))
			}
		}
	}
	return nil
}

func (c Case) byObject() map[string][]backends.Series {
	byObject := map[string][]backends.Series{}
	for _, s := range c.Reading.Series {
		if name := s.Labels.Object(c.Definition.ObjectLabel); name != "" {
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
