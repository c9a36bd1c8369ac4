package config

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/plumbline/plumbline/config/internal/strictyaml"
)

// The limits, documented in docs/reference.md.
const (
	// MaxMetrics and MaxBackends bound one file.
	MaxMetrics  = 50_000
	MaxBackends = 256
	// MaxTeamMetrics bounds what the users of one namespace declare under tenants, in all sources together.
	MaxTeamMetrics = 500
	// maxImports bounds what one source imports for one namespace, confined or not.
	maxImports = 5000
	// maxTeamPromQL bounds the bytes of one namespace's queries, each of which has to be parsed.
	maxTeamPromQL = 512 << 10
	// teamMemory bounds the Size of all teams' and imported metrics together.
	teamMemory = 128 << 20

	maxNameBytes = 512
	// These bound the problems that are reported for one text, and for one metric or backend.
	maxTopLevelProblems = 10
	maxProblems         = 25
	// maxTeamQueryProblems is lower, since they take memory that Size, which compiles nothing, cannot count.
	maxTeamQueryProblems = 4
)

var (
	// FileLimits bound the administrator's file.
	FileLimits = strictyaml.Limits{Bytes: 8 << 20, Nodes: 1_000_000}
	// TeamLimits bound one data key of a team's ConfigMap.
	TeamLimits = strictyaml.Limits{Bytes: 512 << 10, Nodes: 50_000}
)

// Size estimates the bytes that a metric keeps: its declaration, its definition and its template.
func (d *Declaration) Size() int {
	const fixed, perByte, perValue, perMessage = 1024, 4, 160, 1024
	text := strictyaml.Canonical(&d.Spec)
	values := strings.Count(text, strictyaml.EndOfValue) + strings.Count(text, "<<")
	return fixed + perByte*len(text) + perValue*values + perMessage*(len(d.unread)+len(d.imported().Warnings))
}

// OutOfMemory is the problem of the first metric of a namespace that the store's Budget has no room for.
func (d *Declaration) OutOfMemory() Problem {
	return Problem{Source: d.Place.At(), Message: "the memory for teams' metrics has no room for this one, so it and the newer ones " +
		"of its namespace are left out until it has; remove or shorten some"}
}

// tally counts what the users of one namespace have declared so far, against a team's limits.
type tally struct {
	metrics, promQL int
	// imports counts the imported metrics of each source.
	imports map[string]int
	// names is true for each counted name from HPAs' annotations. HPAs that share one count as one metric.
	names map[string]bool
}

// admit counts a metric, or returns the problem of one that is past a limit.
func (t *tally) admit(source string, d *Declaration) (problem Problem, over bool) {
	if !d.Team {
		return Problem{}, false
	}
	if d.Rank == Imported {
		t.imports[source]++
	}
	if name, request := d.Spec.Name, d.imported().Request; d.confined() && (request == "" || !t.names[name]) {
		t.metrics++
		t.names[name] = request != "" && t.metrics <= MaxTeamMetrics
		over = t.metrics > MaxTeamMetrics
	}
	var limit string
	switch {
	case over:
		limit = fmt.Sprintf("%d metrics, so this one and those after it are left out; remove some", MaxTeamMetrics)
	case d.Rank == Imported && t.imports[source] > maxImports:
		limit = fmt.Sprintf("%d metrics from %s, so this one and the newer ones are left out; remove some", maxImports, source)
	case t.promQL+d.promQLBytes() > maxTeamPromQL:
		limit = fmt.Sprintf("%d KiB of PromQL, so this metric and others that do not fit are left out; move long queries into recording rules", maxTeamPromQL>>10)
	default:
		return Problem{}, false
	}
	return Problem{Source: d.Place.At(), Message: "namespace " + d.Scope + " has reached its limit of " + limit}, true
}

// charge counts the queries of a metric. One that was refused holds no memory, and takes no room.
func (t *tally) charge(d *Declaration, def *Definition) {
	if d.Team && def.Template != nil {
		t.promQL += d.promQLBytes()
	}
}

func (d *Declaration) promQLBytes() int {
	spec := d.Spec.Prometheus
	if spec == nil {
		return 0
	}
	return len(spec.Query) + len(spec.ValidIf) + len(cmp.Or(d.Spec.ZeroIf, &ZeroIf{}).Text)
}
