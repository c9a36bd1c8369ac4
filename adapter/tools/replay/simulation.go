package replay

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/plumbline/plumbline/adapter"
	"github.com/plumbline/plumbline/adapter/autoscaler"
	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/config"
)

// simulation takes one HPA through a span, in all its variants.
type simulation struct {
	engine  *adapter.Engine
	hpa     *autoscaler.HPA
	options Options
	// histories are by the digest of their backend.
	histories map[string]backends.History
	// sources are the HPA's metrics that can be replayed.
	sources []*source
	real    *realReplicas
	// costs and notes are known before anything is read.
	costs, notes []string

	// main is the HPA as it is, and bare the same behind an adapter with no checks.
	main, bare *variant
	// targets are those of Options.Targets that apply.
	targets []*variant
	// longerWindows and higherMaximum are run in case the history calls for them.
	longerWindows []*variant
	higherMaximum *variant
}

func newSimulation(ctx context.Context, engine *adapter.Engine, hpa *autoscaler.HPA, readers map[autoscaler.Question][]string, options Options) *simulation {
	s := &simulation{engine: engine, hpa: hpa, options: options, histories: map[string]backends.History{}}
	var used []*config.Backend
	for _, metric := range autoscaler.Metrics(hpa) {
		source, err := newSource(ctx, engine, hpa, metric)
		if err == nil && source.past.Err == nil {
			backend := source.past.Definition.Backend
			if used, source.history = append(used, backend), s.open(backend); source.history == nil {
				err = fmt.Errorf("backend %s keeps no history", backend.Name)
			}
		}
		if err != nil {
			s.notes = append(s.notes, fmt.Sprintf("%s cannot be replayed, and is left out: %v. The real HPA may ask for more.", metric, err))
			continue
		}
		s.sources = append(s.sources, source)
		if source.history != nil {
			s.preview(source)
		}
		if names := readers[source.question]; len(names) > 1 {
			source.shared = true
			s.notes = append(s.notes, fmt.Sprintf("%s is read alike by %s, so no fallback applies. Each is replayed by itself, "+
				"but the adapter serves a lower bound only if it lowers none of them.", metric, strings.Join(names, ", ")))
		}
	}
	if len(s.sources) > 0 {
		s.real = s.findRealReplicas(append(used, engine.Store().Catalog().Backends()...))
	}
	s.addVariants()
	return s
}

// open returns nil for a backend that keeps no history.
func (s *simulation) open(backend *config.Backend) backends.History {
	if s.histories[backend.Digest] == nil {
		if history := s.engine.OpenHistory(backend, s.options.Span); history != nil {
			s.histories[backend.Digest] = history
		}
	}
	return s.histories[backend.Digest]
}

func (s *simulation) close() {
	for _, history := range s.histories {
		history.Close()
	}
	clear(s.histories)
}

func (s *simulation) preview(source *source) {
	preview := source.history.Preview(source.past.Query)
	if preview.Cost != "" {
		s.costs = append(s.costs, fmt.Sprintf("%s: %s.", source.metric, preview.Cost))
	}
	for _, limit := range preview.Limits {
		s.notes = append(s.notes, fmt.Sprintf("%s: %s.", source.metric, limit))
	}
}

func (s *simulation) addVariants() {
	s.main, s.bare = s.newVariant("as configured", s.hpa), s.newVariant("bare query", s.hpa)
	s.bare.unchecked, s.main.answers = true, make([][]answer, len(s.sources))
	for _, target := range s.options.Targets {
		v, applies := s.newVariant(target.Metric+"="+target.Value.String(), s.hpa), false
		for i, source := range s.sources {
			if target.appliesTo(source.metric) {
				v.readers[i].Target, applies = float64(target.Value.MilliValue())/1000, true
			}
		}
		if applies {
			s.targets = append(s.targets, v)
		}
	}
	s.addCandidates()
}

func (s *simulation) variants() []*variant {
	return slices.Concat([]*variant{s.main, s.bare, s.higherMaximum}, s.targets, s.longerWindows)
}

// run tells progress how many steps it has taken since the last call.
func (s *simulation) run(ctx context.Context, progress func(steps int)) *result {
	span, variants := s.options.Span, s.variants()
	r := &result{
		Namespace: s.hpa.Namespace, Name: s.hpa.Name, Workload: s.hpa.Spec.ScaleTargetRef.Kind + "/" + s.hpa.Spec.ScaleTargetRef.Name,
		MinReplicas: autoscaler.MinReplicas(s.hpa), MaxReplicas: s.hpa.Spec.MaxReplicas, Notes: s.notes, Steps: timeline{span: span},
	}
	if len(s.sources) == 0 {
		progress(span.Len())
		r.Notes = append(r.Notes, "It has no metric that can be replayed.")
		return r
	}
	for step := range span.Len() {
		if err := s.step(ctx, span.Time(step), variants); err != nil {
			progress(span.Len() - step)
			r.Error = err.Error()
			return r
		}
		progress(1)
	}
	for _, v := range variants {
		v.start(v.least) // If no metric ever answered.
	}
	s.describe(r)
	return r
}

func (s *simulation) step(ctx context.Context, at time.Time, variants []*variant) error {
	realSize := s.real.read(ctx, at)
	for _, source := range s.sources {
		if err := cmp.Or(ctx.Err(), source.read(ctx, at, realSize)); err != nil {
			return fmt.Errorf("the history of %s cannot be read: %w", source.metric, err)
		}
	}
	for _, v := range variants {
		if v == s.bare && s.main.started { // They start alike, so that only the checks make them differ.
			v.start(s.main.initial)
		}
		v.sync(at, s.sources)
	}
	return nil
}
