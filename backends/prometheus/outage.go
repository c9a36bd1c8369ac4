package prometheus

import (
	"slices"
	"time"

	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/promql/parser"

	"github.com/plumbline/plumbline/backends"
)

// This file finds the outages that a value still holds after they have ended. While half of its targets
// are down, sum(x) is half of the load, and avg_over_time(sum(x)[10m:]) stays low for ten minutes more.

// smoothing is a function around a source that a dip anywhere in its range lowers.
type smoothing struct {
	function string
	span     time.Duration
	// addsSeries is true if the source's series are added up within it, so that one that is missing makes a dip.
	addsSeries bool
	// countsEmpty is true if a moment with no series at all makes a dip too, and is not just left out.
	countsEmpty bool
}

// within returns what holds for a source inside one more function's range.
func (s smoothing) within(function string, span time.Duration, ofSubquery bool) smoothing {
	totals := function == "sum_over_time" || function == "count_over_time"
	smooths := slices.Contains([]string{"avg_over_time", "min_over_time", "quantile_over_time", "predict_linear", "double_exponential_smoothing"}, function)
	if s.dips() || (!totals && !smooths) {
		return s
	}
	// In a selector's own range, missing samples are counted directly.
	return smoothing{function: function, span: span, countsEmpty: totals && ofSubquery}
}

func (s smoothing) dips() bool { return s.span > 0 && (s.addsSeries || s.countsEmpty) }

// overRange folds an expression's values in the range. Only the worst moment matters to a minimum.
func (s smoothing) overRange(e parser.Expr, worst string) parser.Expr {
	function := "sum_over_time"
	if s.function == "min_over_time" {
		function = worst
	}
	return call(function, subquery(e, s.span, sparseStep(s.span, markerStep)))
}

// downTargets selects the job and instance of each target that is down, or whose exporter has lost its source.
func (f *fetch) downTargets(s *source, among []*labels.Matcher) parser.Expr {
	var signals []parser.Expr
	for _, signal := range f.signalNames(s) {
		failing := chain(parser.LAND, equals(f.beside(s, signal, among...), 0), equals(f.up(s, among...), 1))
		signals = append(signals, aggregate(parser.GROUP, failing, jobLabel, instanceLabel))
	}
	return chain(parser.LOR, aggregate(parser.GROUP, equals(f.up(s, among...), 0), jobLabel, instanceLabel), signals...)
}

// askWhoWasDown asks which targets of the source's jobs were down at any time in the range.
func (f *fetch) askWhoWasDown(s *source) {
	if !s.smoothing.dips() || s.isAboutTargets() || len(s.groups) == 0 {
		return
	}
	var jobs []string
	for key := range s.groups {
		jobs = append(jobs, key.job)
	}
	f.ask(s.smoothing.overRange(f.downTargets(s, oneOf(jobLabel, jobs)), "max_over_time"), func(r row) {
		s.wereDown = append(s.wereDown, targetOf(r).instance)
	})
}

// askOutage weighs what those targets failed to report against what was reported. A target counts only
// once it has fed the source, so a pod that was slow to start does not.
func (f *fetch) askOutage(s *source) {
	if len(s.wereDown) == 0 {
		return
	}
	loadByTarget := func(selector *parser.VectorSelector) parser.Expr {
		var load parser.Expr = selector
		if s.isCounter() {
			load = chain(parser.LAND, s.load(selector, f.lookback), selector)
		}
		return f.grouped(parser.SUM, s, load, jobLabel, instanceLabel)
	}
	var object []string
	if s.naming.labels != nil {
		object = objectLabels(f.query.template.objectLabel)
	}
	instances, reported := oneOf(instanceLabel, s.wereDown), loadByTarget(s.selector(0))
	step := sparseStep(s.smoothing.span+targetMemory, time.Minute)
	lastLoad := call("last_over_time", subquery(loadByTarget(s.selector(0, instances...)), max(targetMemory, 2*step), step))
	lost := matchedOn(parser.LAND, lastLoad, f.downTargets(s, instances), jobLabel, instanceLabel)
	lost = matchedOn(parser.LUNLESS, lost, s.selector(0, instances...), jobLabel, instanceLabel)
	if !s.smoothing.countsEmpty {
		lost = matchedOn(parser.LAND, lost, f.grouped(parser.GROUP, s, s.selector(0)), object...)
	}

	ask := func(op parser.ItemType, e parser.Expr, worst string, set func(*backends.Outage, float64)) {
		f.ask(s.smoothing.overRange(aggregate(op, e, object...), worst), func(r row) {
			if facts := s.facts[f.groupOf(s, r).object]; facts != nil {
				if facts.Outage == nil {
					facts.Outage = &backends.Outage{Function: s.smoothing.function, Range: s.smoothing.span}
				}
				set(facts.Outage, r.value)
			}
		})
	}
	ask(parser.COUNT, reported, "min_over_time", func(o *backends.Outage, v float64) { o.Up = v })
	ask(parser.SUM, reported, "min_over_time", func(o *backends.Outage, v float64) { o.Load = v })
	ask(parser.COUNT, lost, "max_over_time", func(o *backends.Outage, v float64) { o.Down = v })
	ask(parser.SUM, lost, "max_over_time", func(o *backends.Outage, v float64) { o.LostLoad = v })
}
