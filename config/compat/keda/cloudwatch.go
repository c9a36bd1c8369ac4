package keda

import (
	"strings"
	"time"

	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/backends/cloudwatch"
)

const defaultPeriodSeconds = 300

func (g *trigger) cloudWatch() {
	settings := &cloudwatch.Settings{Region: g.awsRegion(""), Endpoint: g.take("awsEndpoint")}
	settings.RoleARN, settings.ExternalID = g.awsRole()
	query := &cloudwatch.Spec{Expression: g.take("expression")}
	g.backend.CloudWatch, g.metric.CloudWatch = settings, query

	query.Period, query.AccountID = g.seconds("metricStatPeriod", defaultPeriodSeconds), g.take("awsAccountId")
	if query.Expression == "" {
		g.plainMetric(&query.Metric)
	} else if hasOwnPeriod(*query) {
		query.Period = 0
	}
	g.setDelay(query)
	// A window of one period is often empty while CloudWatch catches up, so only a longer one than the
	// default is taken for maxAge.
	if window := g.seconds("metricCollectionTime", 0); window > max(backends.Duration(5*time.Minute), 3*query.Period) {
		g.metric.MaxAge = &window
		g.note("metricCollectionTime became maxAge, so a value as old as %s is still served; remove maxAge unless the metric is published that seldom", window)
	}
	g.whenEmpty(g.number("minMetricValue", 0))
}

// setDelay carries over an offset that waits longer than the metric does anyway. A shorter one would
// let a period that is still filling lower the workload.
func (g *trigger) setDelay(query *cloudwatch.Spec) {
	switch offset, usual := g.seconds("metricEndTimeOffset", 0), backends.Duration(query.DefaultDelay()); {
	case offset > usual:
		query.Delay = &offset
	case offset > 0 && offset < usual:
		g.note("metricEndTimeOffset is left out: a period may go on filling for %s, so the default delay waits that long before it lets a workload shrink; "+
			"set delay: %s only if this metric's periods are complete by then", usual, offset)
	}
}

func (g *trigger) plainMetric(m *cloudwatch.Metric) {
	m.Namespace, m.MetricName, m.Unit = g.require("namespace"), g.require("metricName"), g.take("metricUnit")
	if m.Stat = g.take("metricStat"); m.Stat == "" {
		m.Stat = "Average"
	}
	names, values := strings.Split(g.require("dimensionName"), ";"), strings.Split(g.require("dimensionValue"), ";")
	if len(names) != len(values) {
		g.fail("dimensionName has %d items, and dimensionValue %d", len(names), len(values))
		return
	}
	for i, name := range names {
		m.Dimensions = append(m.Dimensions, backends.Label{Name: strings.TrimSpace(name), Value: strings.TrimSpace(values[i])})
	}
}

// hasOwnPeriod reports whether a SEARCH states another period than the trigger, and so overrides it.
func hasOwnPeriod(query cloudwatch.Spec) bool {
	_, with := cloudwatch.Compile(query, nil, backends.Options{})
	query.Period = 0
	_, without := cloudwatch.Compile(query, nil, backends.Options{})
	return len(with) > 0 && len(without) == 0
}

func (g *trigger) seconds(key string, otherwise float64) backends.Duration {
	const year = 365 * 24 * 60 * 60
	seconds := g.number(key, otherwise)
	if seconds < 0 || seconds > year {
		g.fail("%s is out of range", key)
		return 0
	}
	return backends.Duration(time.Duration(seconds) * time.Second)
}
