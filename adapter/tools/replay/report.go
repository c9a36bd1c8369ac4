package replay

import (
	"errors"
	"fmt"
	"slices"

	"github.com/plumbline/plumbline/adapter/autoscaler"
	"github.com/plumbline/plumbline/backends"
)

// caveat holds for every replay.
const caveat = "History shows late samples as if they had come on time, and no outage of the adapter or of its way to a backend. " +
	"Replayed pods are ready by the next sync."

// Report is the outcome of a replay.
type Report struct {
	span backends.Span
	hpas []*result
}

// result is the replay of one HPA. Summary and Bare are nil if there was none.
type result struct {
	Namespace   string `json:"namespace"`
	Name        string `json:"name"`
	Workload    string `json:"workload"`
	MinReplicas int32  `json:"minReplicas"`
	MaxReplicas int32  `json:"maxReplicas"`
	// Error is why the history could not be read.
	Error string `json:"error,omitempty"`

	Summary     *summary      `json:"summary"`
	Bare        *bareQuery    `json:"bare,omitempty"`
	Targets     []alternative `json:"targets,omitempty"`
	Suggestions []alternative `json:"suggestions,omitempty"`
	Notes       []string      `json:"notes,omitempty"`
	Steps       timeline      `json:"steps"`

	// readHistory is true if any metric's request reached a backend.
	readHistory bool
}

// alternative is the HPA with one change.
type alternative struct {
	Change  string  `json:"change"`
	Advice  string  `json:"advice,omitempty"`
	Summary summary `json:"summary"`

	syncs []sync
}

// timeline keeps the steps by column, which takes far less room than their JSON.
type timeline struct {
	span       backends.Span
	main, bare []sync
	real       []float64
	metrics    []metricHistory
	targets    []alternative
}

type metricHistory struct {
	metric  autoscaler.Metric
	target  float64
	answers []answer
}

func (s *simulation) alternative(v *variant) alternative {
	return alternative{Change: v.name, Summary: summarize(v, v, s.options.Span.Step), syncs: v.syncs}
}

// describe completes the result of a simulation that has reached its end.
func (s *simulation) describe(r *result) {
	span := s.options.Span
	r.Summary, r.Bare = new(summarize(s.main, s.main, span.Step)), compareWithBare(s.main, s.bare, span)
	r.Suggestions = s.suggest(*r.Summary)
	for _, v := range s.targets {
		r.Targets = append(r.Targets, s.alternative(v))
	}
	r.Steps = timeline{span: span, main: s.main.syncs, bare: s.bare.syncs, real: s.real.sizes, targets: r.Targets}
	served := false
	for i, source := range s.sources {
		answers := s.main.answers[i]
		r.readHistory = r.readHistory || source.history != nil
		r.Steps.metrics = append(r.Steps.metrics, metricHistory{source.metric, s.main.readers[i].Target, answers})
		if !slices.ContainsFunc(answers, func(a answer) bool { return a.err == nil }) {
			r.Notes = append(r.Notes, fmt.Sprintf("%s has no value in the whole span: %v", source.metric, answers[len(answers)-1].err))
			continue
		}
		if served = true; source.feedback() != "" {
			r.Notes = append(r.Notes, source.feedback())
		}
	}
	if !served {
		r.Notes = append(r.Notes, "No metric has a value, so the size never changes.")
	}
}

// Err says if any history could not be read, or no HPA could be replayed. The report has the details.
func (r *Report) Err() error {
	replayed := false
	for _, hpa := range r.hpas {
		if hpa.Error != "" {
			return fmt.Errorf("%s/%s: %s", hpa.Namespace, hpa.Name, hpa.Error)
		}
		replayed = replayed || hpa.readHistory
	}
	if !replayed {
		return errors.New("no HPA has a metric that can be replayed")
	}
	return nil
}
