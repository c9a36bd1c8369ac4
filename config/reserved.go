package config

import (
	"regexp"
	"slices"
	"strings"

	"github.com/plumbline/plumbline/backends/message"
	"github.com/plumbline/plumbline/config/internal/strictyaml"
)

// reservation holds a name that a team has tried to define, where a mistake or a limit has left no
// definition. Without it, the team's HPA would get the number of a cluster-wide metric of that name.
type reservation struct {
	rank    Rank
	problem *Problem
}

// definition is what a request for the name gets, whatever resource it asks about.
func (r reservation) definition(id Identity) *Definition {
	problem := *r.problem
	problem.Metric = message.Clip(id.Name, maxNameBytes)
	return &Definition{
		Identity: id, Source: problem.Source, Team: true, Rank: r.rank,
		Digest: strictyaml.Digest(id.Scope, id.Resource, id.Name, problem.String()), Problems: []Problem{problem},
	}
}

// mentionedNames are the names that stand in a part with problems, and are therefore reserved.
type mentionedNames struct {
	reservation
	// lists each have names in lower case, between line breaks. A map would take many times the
	// memory of the text that they came from.
	lists []string
	// defined are the part's own metrics, which need no reservation.
	defined []*Definition
}

func (c *Catalog) reservation(namespace, name string) (r reservation, reserved bool) {
	own := c.scopes[namespace]
	if own == nil {
		return r, false
	}
	name = strings.ToLower(name)
	r, reserved = own.reserved[name]
	for _, m := range own.mentioned {
		if (!reserved || m.rank < r.rank) &&
			slices.ContainsFunc(m.lists, func(list string) bool { return strings.Contains(list, "\n"+name+"\n") }) &&
			!slices.ContainsFunc(m.defined, func(def *Definition) bool { return strings.EqualFold(def.Name, name) }) {
			r, reserved = m.reservation, true
		}
	}
	return r, reserved
}

func (s *scope) reserve(name string, rank Rank, problem *Problem) {
	name = strings.ToLower(strings.TrimSpace(name))
	if earlier, taken := s.reserved[name]; name != "" && (!taken || rank < earlier.rank) {
		s.reserved[name] = reservation{rank, problem}
	}
}

// identityInDoubt reports whether a mistake leaves it open how the metric was meant to be asked for.
func (def *Definition) identityInDoubt(d *Declaration) bool {
	_, known := canonicalResource(def.Resource)
	return len(def.Problems) > 0 && (!isPrintable(def.Name) || d.Spec.Object != nil && !known ||
		d.unread.has(func(path []string) bool {
			return len(path) == 0 || slices.Contains([]string{"name", "object", "resource"}, path[0])
		}))
}

var (
	comment = regexp.MustCompile(`(?m)(^|\s)#.*$`)
	// nameValue also matches where the colon, the space after it or the closing quote is missing.
	nameValue = regexp.MustCompile(`(?i)\bname["']?(?:\s*:\s*|[ \t]+)(?:[&!]\S*\s+)*(?:[>|][-+0-9]*\s+)?["']?([^\n,{}\[\]"']+)`)
	// blockKey matches the name where metrics are written as a mapping, and not as a list.
	blockKey = regexp.MustCompile(`(?m)^[ \t-]*["']?([^\s:"']+)["']?:[ \t\r]*(?:$|\{)`)
	// ownBlocks are the keys of the format that blockKey matches too.
	ownBlocks = []string{"metrics", "prometheus", "cloudwatch", "object", "namespaces", "fallback", "zeroIf", "filters", "dimensions", "inputs"}
)

// Mentioned returns content that defines nothing, but notes each metric's name in a team's text, which
// need not be valid YAML.
func Mentioned(namespace string, text []byte) Content {
	// Without its NUL bytes, UTF-16 reads like ASCII.
	plain := comment.ReplaceAllString(strings.ReplaceAll(string(text), "\x00", ""), "")
	var names []string
	for _, match := range nameValue.FindAllStringSubmatch(plain, -1) {
		// What follows the first word may be the rest of the name, or a line that has run into it.
		if words := strings.Fields(match[1]); len(words) > 0 {
			names = append(names, strings.TrimSpace(match[1]), words[0])
		}
	}
	for _, match := range blockKey.FindAllStringSubmatch(plain, -1) {
		if !slices.Contains(ownBlocks, match[1]) {
			names = append(names, match[1])
		}
	}
	return Mentioning(namespace, names)
}

// Mentioning is Mentioned for names that are already known.
func Mentioning(namespace string, names []string) Content {
	slices.Sort(names)
	list := "\n" + strings.ToLower(strings.Join(slices.Compact(names), "\n")) + "\n"
	return Content{mentions: map[string][]string{namespace: {list}}}
}
