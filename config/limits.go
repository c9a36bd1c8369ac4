package config

import "github.com/plumbline/plumbline/config/internal/strictyaml"

// The limits, documented in docs/configuration.md and docs/teams.md.
const (
	// MaxMetrics and MaxBackends bound one file.
	MaxMetrics  = 20_000
	MaxBackends = 256
	// MaxTeamMetrics bounds what the users of one namespace declare, in all sources together.
	MaxTeamMetrics = 500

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
