package prometheusadapter

import (
	"cmp"
	"slices"
	"strings"

	"github.com/plumbline/plumbline/backends/message"
	"github.com/plumbline/plumbline/config"
)

// maxMetrics bounds what all rules together give.
const maxMetrics = 200_000

// expand returns the metrics that rules give, in order of name.
func expand(rules []*rule, listings map[search]*listing, known kinds) ([]metric, []config.Problem) {
	e := expansion{claims: map[identity]claim{}}
	for _, r := range rules {
		e.addRule(r, listings[r.search], known)
	}
	metrics := make([]metric, 0, len(e.claims))
	for _, c := range e.claims {
		metrics = append(metrics, c.metric)
	}
	slices.SortFunc(metrics, func(a, b metric) int {
		return cmp.Or(strings.Compare(a.name, b.name), strings.Compare(a.resource, b.resource))
	})
	return metrics, e.problems
}

type expansion struct {
	claims   map[identity]claim
	problems []config.Problem
}

type identity struct{ resource, name string }

type claim struct {
	metric
	// absent is true if Prometheus has said that there is no such series now.
	absent bool
}

// add lets the last rule win a name, and within a rule the last series, as prometheus-adapter does.
func (e *expansion) add(c claim) {
	id := identity{c.resource, c.name}
	if c.rule.external {
		id.name = strings.ToLower(c.name)
	}
	earlier, taken := e.claims[id]
	switch {
	case !taken || earlier.absent:
	case c.absent:
		return
	case earlier.name == id.name && c.name != id.name:
		return // An HPA asks in lower case, so this is the one that it got before.
	}
	e.claims[id] = c
}

func (e *expansion) addRule(r *rule, found *listing, known kinds) {
	labels := r.labelling(known)
	x := ruleExpansion{r, found, labels, labels.resources()}
	if r.selector == nil {
		if name := r.spec.Name.As; name != "" && !strings.Contains(name, "$") {
			x.claims("", name, e.add)
		}
		return
	}
	all := slices.Concat(found.series(), r.listedSeries())
	slices.Sort(all)
	unnamed := ""
	for _, series := range slices.Compact(all) {
		name, matched := r.rename(series)
		switch {
		case !matched:
		case name == "":
			unnamed = series
		case len(e.claims) >= maxMetrics:
			e.problems = append(e.problems, r.problem("seriesQuery",
				"the rules give over %d metrics, so those from %s on are left out; narrow it", maxMetrics, message.Clip(series, 80)))
			return
		default:
			x.claims(series, name, e.add)
		}
	}
	if unnamed != "" {
		e.problems = append(e.problems, r.problem("name.as",
			"gives %s an empty name; write a group as ${1}, since $1_x means a group called 1_x", message.Clip(unnamed, 80)))
	}
}

type ruleExpansion struct {
	rule      *rule
	found     *listing
	labels    labelling
	resources []string
}

// claims yields the metrics of one series.
//
// A series that the rule spells out is claimed even if it was never seen, with the likeliest
// labels. Its metric can then tell an HPA that Prometheus is down, or serve a proved zero.
func (x ruleExpansion) claims(series, name string, yield func(claim)) {
	r := x.rule
	absent := func(p presence) bool { return p != present && x.found != nil && len(r.problems) == 0 }
	m := metric{rule: r, name: name, series: series}
	if r.namespaced() {
		m.namespaceLabel, _ = x.label(series, namespaces)
	}
	seen := x.found.presence(series, "")
	if r.external {
		yield(claim{m, absent(seen)})
		return
	}
	for _, resource := range x.resources {
		label, labelled := x.label(series, resource)
		likely := resource == pods || resource == namespaces || slices.Contains(r.overridden, label)
		if labelled != never || seen == never && likely {
			m := m
			if m.resource, m.label = resource, label; config.RootScoped(resource) {
				m.namespaceLabel = ""
			}
			yield(claim{m, absent(labelled)})
		}
	}
}

// label picks, of the labels for a resource, the first that a series has.
func (x ruleExpansion) label(series, resource string) (best string, evidence presence) {
	for _, label := range x.labels[resource] {
		if p := x.found.presence(series, label); best == "" || p > evidence {
			best, evidence = label, p
		}
	}
	return best, evidence
}

// wantedLabels returns the labels whose presence on a series matters to the rule.
func (r *rule) wantedLabels(known kinds) []string {
	var wanted []string
	for resource, labels := range r.labelling(known) {
		if !r.external || resource == namespaces && len(labels) > 1 {
			wanted = append(wanted, labels...)
		}
	}
	return wanted
}
