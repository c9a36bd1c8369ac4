package cloudwatchadapter

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/plumbline/plumbline/backends/cloudwatch"
	"github.com/plumbline/plumbline/backends/message"
)

// maxFlattened is above what CloudWatch takes. It ends expressions that double at each level.
const maxFlattened = 8 << 10

var (
	// word also matches strings and numbers, so that no id is seen inside one.
	word     = regexp.MustCompile(`(?s)'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|[\d.]+(?:[eE][-+]?\d+)?|[A-Za-z_]\w*`)
	insights = regexp.MustCompile(`(?i)^SELECT\s+[A-Z]`)
)

// flattener writes an expression out. In a GetMetricData call one expression may use another, but
// Plumbline's inputs are metrics, whose age and presence it can check.
type flattener struct {
	queries map[string]query
	text    strings.Builder
	inputs  map[string]cloudwatch.Input
	// allMetrics is true once METRICS() has taken every metric as an input.
	allMetrics bool
}

func flatten(served query, queries map[string]query) (cloudwatch.Spec, error) {
	if insights.MatchString(served.Expression) {
		return cloudwatch.Spec{Expression: served.Expression}, nil
	}
	f := flattener{queries: queries}
	err := f.write(served, nil)
	return cloudwatch.Spec{Expression: f.text.String(), Inputs: f.inputs}, err
}

func (f *flattener) write(q query, within []string) error {
	switch {
	case slices.Contains(within, q.ID):
		return fmt.Errorf("expression %s depends on itself; break the circle", message.Quote(q.ID))
	case insights.MatchString(q.Expression):
		return fmt.Errorf("math over the Metrics Insights query %s is not supported; serve that query itself, and adjust the HPA's target", message.Quote(q.ID))
	}
	done := 0
	for _, span := range word.FindAllStringIndex(q.Expression, -1) {
		if f.text.Len() > maxFlattened {
			return fmt.Errorf("with the expressions that it uses written out, the served one is longer than %d bytes; simplify it", maxFlattened)
		}
		id := q.Expression[span[0]:span[1]]
		switch used, known := f.queries[id]; {
		case id == "METRICS":
			f.useAll()
		case !known:
		case used.Expression == "":
			f.use(used)
		default:
			f.text.WriteString(q.Expression[done:span[0]] + "(")
			if err := f.write(used, append(within, q.ID)); err != nil {
				return err
			}
			f.text.WriteString(")")
			done = span[1]
		}
	}
	f.text.WriteString(q.Expression[done:])
	return nil
}

func (f *flattener) use(q query) {
	if f.inputs == nil {
		f.inputs = map[string]cloudwatch.Input{}
	}
	f.inputs[q.ID] = cloudwatch.Input{Metric: q.MetricStat.metric()}
}

func (f *flattener) useAll() {
	if f.allMetrics {
		return
	}
	f.allMetrics = true
	for _, q := range f.queries {
		if q.Expression == "" {
			f.use(q)
		}
	}
}
