package cloudwatch

import (
	"regexp"
	"slices"
	"strings"

	"github.com/plumbline/plumbline/backends"
)

// These match "NAMESPACE METRIC" for the metrics of AWS that workloads are usually scaled on.
var (
	// eventCounts get one sample for each event or call, so only their Sum follows the load.
	eventCounts = anyOf(
		`AWS/(Application)?ELB (RequestCount(PerTarget)?|HTTPCode_\w+|(New|Rejected)ConnectionCount|SpilloverCount)`,
		`AWS/NetworkELB NewFlowCount\w*`,
		`AWS/SQS NumberOf\w+`,
		`AWS/SNS NumberOf\w+`,
		`AWS/ApiGateway Count`,
		`AWS/CloudFront Requests`,
		`AWS/(Lambda|Events) Invocations`,
		`AWS/(Kinesis|Firehose) IncomingRecords`,
		`AWS/States ExecutionsStarted`,
	)
	// levels are sampled some number of times in a period, which their Sum multiplies them by.
	levels = anyOf(
		`AWS/SQS Approximate\w+`,
		`AWS/(Application|Network)?ELB ((Un)?HealthyHostCount|SurgeQueueLength)`,
		`AWS/AmazonMQ (QueueSize|TotalMessageCount|Message(Ready|Unacknowledged)?Count)`,
		`AWS/Kafka \w*(Offset|Time)Lag`,
		`AWS/Kinesis (GetRecords\.)?IteratorAgeMilliseconds`,
		`AWS/Lambda (ConcurrentExecutions|IteratorAge)`,
		`AWS/RDS DatabaseConnections`,
		`AWS/\w+ (CPU|Memory)Utilization`,
	)
)

func anyOf(patterns ...string) *regexp.Regexp {
	return regexp.MustCompile("^(" + strings.Join(patterns, "|") + ")$")
}

// adviseOnStatistic warns of a statistic that does not measure what the metric is about.
func (c *compiler) adviseOnStatistic(m metric) {
	switch name := m.namespace + " " + m.name; {
	case slices.Contains([]string{"Average", "Minimum", "Maximum"}, m.stat) && eventCounts.MatchString(name):
		c.warn("%s counts events, so its %s describes a single one and stays near 1 whatever the load; use Sum", m.name, m.stat)
	case slices.Contains([]string{"Sum", "SampleCount"}, m.stat) && levels.MatchString(name):
		c.warn("%s is a level, so its %s depends on how often it is sampled; use Maximum or Average", m.name, m.stat)
	}
}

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
