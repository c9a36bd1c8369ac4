package caution

import (
	"fmt"
	"regexp"

	autoscalingv2 "k8s.io/api/autoscaling/v2"

	"github.com/plumbline/plumbline/adapter/autoscaler"
	"github.com/plumbline/plumbline/backends"
)

// perReplicaName matches requests_per_pod and RequestCountPerTarget, but not upper_pod_limit.
var perReplicaName = regexp.MustCompile(`((^|[^A-Za-z])(?i:per)|Per)[-_.]?(?i:pod|replica|target|task|instance|worker)($|[^a-z])`)

// Misuses lists the ways in which an HPA reads a metric that cannot be meant. The query is nil if
// only the metric's name is known.
func Misuses(metric string, query backends.Query, reader autoscaler.Reader) []Caution {
	if reader.Type != autoscaler.External && reader.Type != autoscaler.Object {
		return nil
	}
	subject, known := query.(backends.Subject)
	var perReplica string
	switch {
	case known && subject.PerReplica():
		perReplica = "its query"
	case perReplicaName.MatchString(metric):
		perReplica = "its name"
	}

	var cautions []Caution
	add := func(kind Kind, fix, format string, args ...any) {
		cautions = append(cautions, Caution{kind, fmt.Sprintf(format, args...), fix})
	}
	if perReplica != "" && reader.TargetType == autoscalingv2.AverageValueMetricType {
		add(DividedTwice, "use a Value target, or serve the total",
			"by %s this is a value for each pod, but the AverageValue target of HPA %s divides it by the pods again, so the workload shrinks under load",
			perReplica, reader.HPA)
	}
	const measureOutside = "measure the work that waits outside the workload, such as a queue's depth or the requests at the ingress, or set minReplicas to 1"
	switch {
	case reader.MinReplicas > 0:
	case perReplica != "":
		add(CannotWake, measureOutside, "by %s this is a value for each pod, so it cannot wake %s from zero replicas", perReplica, reader.Workload.Name)
	case known && subject.ReportedBy(reader.Workload.Name):
		add(CannotWake, measureOutside, "by its query this is reported by the pods of %s, so it cannot wake them from zero replicas", reader.Workload.Name)
	}
	return cautions
}
