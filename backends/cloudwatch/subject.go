package cloudwatch

import (
	"slices"
	"strings"

	"github.com/plumbline/plumbline/backends"
)

var _ backends.Subject = (*query)(nil)

// PerReplica implements backends.Subject.
func (q *query) PerReplica() bool {
	if q.expression != nil {
		return false
	}
	m := q.sources[0]
	return strings.HasSuffix(m.name, "PerTarget") || (m.describesPods() && m.stat != "Sum")
}

// ReportedBy implements backends.Subject.
func (q *query) ReportedBy(workload string) bool {
	return len(q.sources) > 0 && !slices.ContainsFunc(q.sources, func(s source) bool {
		return !s.describesPods() || (s.dimensions.Get("PodName") != workload && s.dimensions.Get("Service") != workload)
	})
}

func (m metric) describesPods() bool {
	return m.namespace == "ContainerInsights" && strings.HasPrefix(m.name, "pod_")
}
