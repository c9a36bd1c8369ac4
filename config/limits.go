package config

import (
	"cmp"
	"fmt"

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
	// maxTeamPromQL bounds the bytes of one namespace's queries. Parsed, they take up to a hundred times that.
	maxTeamPromQL = 512 << 10

	maxNameBytes = 512
	// These end the report on a text, a metric or a backend that is plainly something else.
	maxTopLevelProblems = 10
	maxProblems         = 25
)

var (
	// FileLimits bound the administrator's file.
	FileLimits = strictyaml.Limits{Bytes: 8 << 20, Nodes: 1_000_000}
	// TeamLimits bound one data key of a team's ConfigMap.
	TeamLimits = strictyaml.Limits{Bytes: 512 << 10, Nodes: 50_000}
)

// usage is what the users of one namespace have declared so far.
type usage struct {
	metrics, promQL int
	// imports goes by source.
	imports map[string]int
	// names are those that HPAs' annotations share, which count once towards metrics.
	names map[string]bool
}

// admit counts a metric, or returns the problem of one that is past a limit.
func (u *usage) admit(source string, d *Declaration) (problem Problem, over bool) {
	if !d.Team {
		return Problem{}, false
	}
	if d.Rank == Imported {
		u.imports[source]++
	}
	if name, request := d.Spec.Name, d.imported().Request; d.confined() && (request == "" || !u.names[name]) {
		u.metrics++
		u.names[name] = request != "" && u.metrics <= MaxTeamMetrics
		over = u.metrics > MaxTeamMetrics
	}
	var limit string
	switch {
	case over:
		limit = fmt.Sprintf("%d metrics, so this one and those after it are left out; remove some", MaxTeamMetrics)
	case d.Rank == Imported && u.imports[source] > maxImports:
		limit = fmt.Sprintf("%d metrics from %s, so this one and the newer ones are left out; remove some", maxImports, source)
	case u.promQL+d.promQLBytes() > maxTeamPromQL:
		limit = fmt.Sprintf("%d KiB of PromQL, so this metric and others that do not fit are left out; move long queries into recording rules", maxTeamPromQL>>10)
	default:
		return Problem{}, false
	}
	return Problem{Source: d.Place.At(), Message: "namespace " + d.Scope + " has reached its limit of " + limit}, true
}

// charge counts the queries of a metric. One that was refused holds no memory, and takes no room.
func (u *usage) charge(d *Declaration, def *Definition) {
	if d.Team && def.Template != nil {
		u.promQL += d.promQLBytes()
	}
}

func (d *Declaration) promQLBytes() int {
	spec := d.Spec.Prometheus
	if spec == nil {
		return 0
	}
	return len(spec.Query) + len(spec.ValidIf) + len(cmp.Or(d.Spec.ZeroIf, &ZeroIf{}).Text)
}
