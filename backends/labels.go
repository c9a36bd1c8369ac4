package backends

import (
	"slices"
	"strconv"
	"strings"
)

// Label is a Prometheus label or a CloudWatch dimension.
type Label struct {
	Name  string `yaml:"name"`
	Value string `yaml:"value"`
}

// Labels has each name once. The configuration writes it as a mapping, or as a list of name and
// value; there, nil means that the key was left out.
type Labels []Label

// Get returns the value of a name, or "" if there is none.
func (ls Labels) Get(name string) string {
	for _, l := range ls {
		if l.Name == name {
			return l.Value
		}
	}
	return ""
}

// Object returns the name of the object that a series describes, given [Options.ObjectLabel]. It is ""
// if the series lacks any of those labels.
func (ls Labels) Object(objectLabel string) string {
	first, rest, several := strings.Cut(objectLabel, ",")
	name := ls.Get(first)
	if !several || name == "" {
		return name
	}
	if inner := ls.Object(rest); inner != "" {
		return name + "/" + inner
	}
	return ""
}

// Sorted returns a copy in order of name.
func (ls Labels) Sorted() Labels {
	sorted := slices.Clone(ls)
	slices.SortFunc(sorted, func(a, b Label) int { return strings.Compare(a.Name, b.Name) })
	return sorted
}

// String reads {a="1", b="2"}.
func (ls Labels) String() string {
	pairs := make([]string, len(ls))
	for i, l := range ls {
		pairs[i] = l.Name + "=" + strconv.Quote(l.Value)
	}
	return "{" + strings.Join(pairs, ", ") + "}"
}
