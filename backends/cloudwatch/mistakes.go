package cloudwatch

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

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

// anyOf compiles at first use, which an adapter without CloudWatch metrics never makes.
func anyOf(patterns ...string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile("^(" + strings.Join(patterns, "|") + ")$") })
}

// adviseOnStatistic warns of a statistic that does not measure what the metric is about.
func (c *compiler) adviseOnStatistic(m metric) {
	switch name := m.namespace + " " + m.name; {
	case slices.Contains([]string{"Average", "Minimum", "Maximum"}, m.stat) && eventCounts().MatchString(name):
		c.warn("%s counts events, so its %s describes a single one and stays near 1 whatever the load; use Sum", m.name, m.stat)
	case slices.Contains([]string{"Sum", "SampleCount"}, m.stat) && levels().MatchString(name):
		c.warn("%s is a level, so its %s depends on how often it is sampled; use Maximum or Average", m.name, m.stat)
	}
}

func (c *compiler) adviseOn(s source) {
	c.adviseOnStatistic(s.metric)
	if s.unit == "" {
		c.warn("%s has no unit; state the one it is published in, so that a change of unit is an error and not a wrong number", s.name)
	}
	if s.period < time.Minute && strings.HasPrefix(s.namespace, "AWS/") {
		c.warn("%s", coarserThanPeriod(s.metric))
	}
}

func coarserThanPeriod(m metric) string {
	return fmt.Sprintf("%s is published at most once a minute, so a period of %s only costs more; use 60s", m.name, backends.Duration(m.period))
}

func (c *compiler) adviseOnTiming(q *query) {
	longest, provedByMetric := q.period, q.proof.hasMetric()
	for s := range q.metrics {
		longest, provedByMetric = max(longest, s.period), provedByMetric || s.proof.hasMetric()
	}
	if q.maxAge < longest {
		c.warn("maxAge (%s) is shorter than the period (%s), so the metric is Stale for part of each period", backends.Duration(q.maxAge), backends.Duration(longest))
	}
	if provedByMetric && q.delay == 0 {
		c.warn("a datapoint that arrives after that of the zeroIf metric counts as 0 until then; set delay to the time that both take to arrive")
	}
}
