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

func (c *Catalog) reservation(namespace, name string) (r reservation, reserved bool) {
	if own := c.scopes[namespace]; own != nil {
		r, reserved = own.reserved[strings.ToLower(name)]
	}
	return r, reserved
}

func (s *scope) reserve(name string, rank Rank, problem *Problem) {
	name = strings.ToLower(strings.TrimSpace(name))
	if earlier, taken := s.reserved[name]; name != "" && (!taken || rank < earlier.rank) {
		s.reserved[name] = reservation{rank, problem}
	}
}

// reserveMentions reserves the names that a part with problems mentions, and does not define.
func (s *scope) reserveMentions(names []string, defined []*Definition, problems []Problem) {
	if len(problems) == 0 || len(names) == 0 {
		return
	}
	known, first := map[string]bool{}, problems[0]
	for _, def := range defined {
		known[def.Name] = true
	}
	for _, name := range names {
		if !known[name] {
			s.reserve(name, Native, &first)
		}
	}
}

// identityInDoubt reports whether a mistake leaves it open how the metric was meant to be asked for.
func (def *Definition) identityInDoubt(d *Declaration) bool {
	_, known := canonicalResource(def.Resource)
	return len(def.Problems) > 0 && (!isPrintable(def.Name) || d.Spec.Object != nil && !known ||
		slices.ContainsFunc(d.unread, func(path []string) bool {
			return len(path) == 0 || slices.Contains([]string{"name", "object", "resource"}, path[0])
		}))
}

var (
	comment = regexp.MustCompile(`(?m)(^|\s)#.*$`)
	// nameValue also matches where the colon, the space after it or the closing quote is missing.
	nameValue = regexp.MustCompile(`(?i)\bname["']?(?:\s*:\s*|[ \t]+)(?:&\S+\s+)?["']?([^\n,{}\[\]"']+)`)
	// blockKey matches the name where metrics are written as a mapping, and not as a list.
	blockKey = regexp.MustCompile(`(?m)^[ \t-]*["']?([^\s:"']+)["']?:[ \t\r]*(?:$|\{)`)
	// ownBlocks are the keys of the format that blockKey matches too.
	ownBlocks = []string{"metrics", "prometheus", "cloudwatch", "object", "namespaces", "fallback", "zeroIf", "filters", "dimensions", "inputs"}
)

// Mentioned returns content that has only the Mentions of a team's text, which need not be valid YAML.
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
	slices.Sort(names)
	names = slices.Compact(names)
	for i, name := range names {
		names[i] = strings.Clone(name) // A substring would keep all of plain in memory.
	}
	return Content{Mentions: map[string][]string{namespace: names}}
}
