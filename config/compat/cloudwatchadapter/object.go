// Package cloudwatchadapter serves the ExternalMetric objects of k8s-cloudwatch-adapter.
package cloudwatchadapter

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/backends/cloudwatch"
	"github.com/plumbline/plumbline/backends/message"
	"github.com/plumbline/plumbline/config/internal/strictyaml"
)

// Group and Kind tell the objects from others.
const (
	Group = "metrics.aws"
	Kind  = "ExternalMetric"
)

// Metric is the spec of an ExternalMetric in Plumbline's terms.
type Metric struct {
	Query           cloudwatch.Spec
	Region, RoleARN string
	// Problems leave no query to serve. Their paths start at the object.
	Problems []backends.Problem
	Warnings []string
}

type spec struct {
	// Name is ignored, as by the old adapter: the metric has the name of the object.
	Name    *yaml.Node `yaml:"name"`
	Region  string     `yaml:"region"`
	RoleARN string     `yaml:"roleArn"`
	Queries []query    `yaml:"queries"`
}

type query struct {
	ID         string      `yaml:"id"`
	Label      *yaml.Node  `yaml:"label"`
	ReturnData *bool       `yaml:"returnData"`
	Expression string      `yaml:"expression"`
	MetricStat *metricStat `yaml:"metricStat"`
}

type metricStat struct {
	Metric struct {
		Namespace  string          `yaml:"namespace"`
		MetricName string          `yaml:"metricName"`
		Dimensions backends.Labels `yaml:"dimensions"`
	} `yaml:"metric"`
	Period backends.Duration `yaml:"period"`
	Stat   string            `yaml:"stat"`
	Unit   string            `yaml:"unit"`
}

// Read translates an object's spec, which is nil if it has none. The CRD has no schema, and real
// objects carry keys that nothing ever read, so an unknown one is only a warning.
func Read(node *yaml.Node) Metric {
	var (
		s spec
		m Metric
	)
	if node != nil {
		for _, problem := range strictyaml.DecodeKnown(node, &s) {
			m.Problems = append(m.Problems, backends.Problem{Path: slices.Concat([]string{"spec"}, problem.Path), Message: problem.Message})
		}
	}
	m.Region, m.RoleARN = strings.TrimSpace(s.Region), strings.TrimSpace(s.RoleARN)
	if len(m.Problems) > 0 {
		return m
	}
	if err := m.translate(s.Queries); err != nil {
		m.Problems = []backends.Problem{{Path: []string{"spec", "queries"}, Message: err.Error()}}
		return m
	}
	for _, problem := range strictyaml.Decode(node, new(spec)) {
		m.Warnings = append(m.Warnings, fmt.Sprintf("ignored in %s: %s", strings.Join(slices.Concat([]string{"spec"}, problem.Path), "."), problem.Message))
	}
	return m
}

// translate takes the query that the old adapter served: the first that returns data.
func (m *Metric) translate(queries []query) error {
	byID := make(map[string]query, len(queries))
	var returned []query
	for i, q := range queries {
		if _, taken := byID[q.ID]; taken {
			return fmt.Errorf("two queries have the id %s; give each its own", message.Quote(q.ID))
		}
		if q.Expression = strings.TrimSpace(q.Expression); q.Expression == "" && q.MetricStat == nil {
			return fmt.Errorf("query %d has neither metricStat nor expression; give it one", i+1)
		}
		if byID[q.ID] = q; q.ReturnData == nil || *q.ReturnData {
			returned = append(returned, q)
		}
	}
	if len(returned) == 0 {
		return errors.New("no query returns data; list one with metricStat or expression, and without returnData: false")
	}
	served := returned[0]
	if len(returned) > 1 {
		m.Warnings = append(m.Warnings, fmt.Sprintf(
			"%d queries return data, and only the first, %s, is served; set returnData: false on all but the one that you mean", len(returned), message.Quote(served.ID)))
	}
	if served.Expression == "" {
		m.Query.Metric = served.MetricStat.metric()
		return nil
	}
	var err error
	m.Query, err = flatten(served, byID)
	return err
}

func (s *metricStat) metric() cloudwatch.Metric {
	return cloudwatch.Metric{
		Namespace: s.Metric.Namespace, MetricName: s.Metric.MetricName,
		// To CloudWatch, leaving them out means a metric that has none.
		Dimensions: append(backends.Labels{}, s.Metric.Dimensions...),
		Stat:       strings.TrimSpace(s.Stat), Unit: strings.TrimSpace(s.Unit), Period: s.Period,
	}
}
