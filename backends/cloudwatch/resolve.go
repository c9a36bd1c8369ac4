package cloudwatch

import (
	"fmt"
	"slices"
	"strings"

	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/backends/message"
)

// template is a query whose texts may still hold placeholders.
type template struct {
	query  query
	traits backends.Traits
}

// Traits implements backends.Template.
func (t *template) Traits() backends.Traits { return t.traits }

// Resolve implements backends.Template.
func (t *template) Resolve(request backends.Request) (backends.Query, error) {
	binding, q := backends.Bind(request), &t.query
	if t.dependsOnRequest() {
		var err error
		if q, err = q.fill(binding); err != nil {
			return nil, err
		}
		if q.tenant, err = q.tenant.among(request); err != nil {
			return nil, err
		}
		reason := backends.BadSelector
		if len(request.Selector) == 0 && request.Name == "" {
			reason = backends.InvalidConfig
		}
		for s := range q.metrics {
			if refusal := q.tenant.authorize(s.dimensions, reason); refusal != nil {
				return nil, refusal
			}
		}
		q.key = q.makeKey()
	}
	if _, err := binding.Rest(nil); err != nil {
		return nil, err
	}
	return q, nil
}

func (t *template) dependsOnRequest() bool {
	return len(t.traits.Placeholders) > 0 || t.traits.NeedsNamespaces
}

// fill returns a copy without placeholders.
func (q *query) fill(binding *backends.Binding) (*query, error) {
	filled := *q
	filled.sources = slices.Clone(q.sources)
	for i := range filled.sources {
		filled.sources[i].proof = filled.sources[i].proof.clone()
	}
	if q.expression == nil {
		filled.proof = filled.sources[0].proof
	} else {
		var err error
		if filled.expression, err = q.expression.fill(binding); err != nil {
			return nil, err
		}
		filled.proof = q.proof.clone()
	}
	for s := range filled.metrics {
		if err := s.fill(binding); err != nil {
			return nil, err
		}
	}
	return &filled, nil
}

func (p *proof) clone() *proof {
	if !p.hasMetric() {
		return p
	}
	return &proof{metric: new(*p.metric)}
}

func (m *metric) fill(binding *backends.Binding) error {
	m.dimensions = slices.Clone(m.dimensions)
	for i, d := range m.dimensions {
		if !strings.Contains(d.Value, "<<") {
			continue
		}
		value, err := binding.Fill(d.Value, nil)
		if err != nil {
			return err
		}
		if len(value) > maxValueLength || !printable(value) {
			return backends.Errorf(backends.BadSelector, fmt.Sprintf("use at most %d printable characters", maxValueLength),
				"%s cannot be the value of dimension %s", message.Quote(value), d.Name)
		}
		m.dimensions[i].Value = value
	}
	return nil
}
