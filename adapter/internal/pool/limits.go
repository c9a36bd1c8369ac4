package pool

// Bounds on concurrent fetches from one backend. No one metric can take all that it shares with
// others, and neither can the queries that keep timing out.
const (
	maxFetches       = 256
	maxMetricFetches = 192
	maxRetries       = 64

	maxTeamFetches       = 8
	maxTeamMetricFetches = 6
	maxTeamRetries       = 4
)

// limit is a bound on the concurrent fetches of a backend, a team or a metric.
type limit struct {
	team, metric string
	// retries is true if it counts only the queries that are expected to time out.
	retries bool
	width   int
}

// limitsOf returns the limits that a job counts towards. The narrowest comes first, so that a job
// that waits holds nothing that a wider circle needs.
func limitsOf(job Job, retry bool) []limit {
	team, metric := job.Team(), job.Definition.Digest
	switch {
	case job.Batched():
		return nil
	case team == "" && retry:
		return []limit{{retries: true, width: maxRetries}}
	case team == "":
		return []limit{{metric: metric, width: maxMetricFetches}, {width: maxFetches}}
	case retry:
		return []limit{{team: team, retries: true, width: maxTeamRetries}, {team: team, width: maxTeamFetches}, {retries: true, width: maxRetries}}
	}
	return []limit{{team: team, metric: metric, width: maxTeamMetricFetches}, {team: team, width: maxTeamFetches}, {width: maxFetches}}
}
