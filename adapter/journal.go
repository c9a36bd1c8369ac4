package adapter

import (
	"slices"
	"sync"
	"time"

	"k8s.io/klog/v2"

	"github.com/plumbline/plumbline/adapter/internal/cache"
	"github.com/plumbline/plumbline/adapter/internal/pool"
	"github.com/plumbline/plumbline/adapter/verdict"
	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/backends/expiring"
	"github.com/plumbline/plumbline/config"
)

const (
	// maxUnknown bounds the records of requests that found no definition.
	maxUnknown = 500
	// maxRequestKey keeps outsized requests, which are refused anyway, out of memory.
	maxRequestKey = 3 * maxSelector
	// MaxSeries is how many raw series a Record keeps.
	MaxSeries = 20
	// maxHistory is ten minutes of an HPA's polls.
	maxHistory = 40
	// historyStep keeps eager callers from pushing the history out. A change of state always counts.
	historyStep = 5 * time.Second
)

// Record is what is known of one request.
type Record struct {
	// Evaluation is the latest, in brief: its Values are combined into one.
	Evaluation
	// History runs from old to new.
	History []Point
}

// Point is one earlier answer: a real value, or the reason why there was none.
type Point struct {
	Time   time.Time
	Value  float64
	Reason backends.Reason
}

// journal remembers the latest answers to each request.
type journal struct {
	pages *expiring.Table[*page]
}

type page struct {
	mu     sync.Mutex
	record Record
	// kept is false for a page that the journal had no room for.
	kept bool
}

func newJournal() *journal {
	return &journal{pages: expiring.NewTable[*page](cache.MaxEntries, nil)}
}

// open returns the page for an evaluation that has found its definition, or that there is none.
// A changed definition starts a new page.
func (j *journal) open(v Evaluation) *page {
	key, share := v.Request.key(), expiring.Share{Limit: maxUnknown}
	if len(key) > maxRequestKey {
		return &page{}
	}
	if v.Definition != nil {
		key, share = key+v.Definition.Digest, cache.ShareOf(v.Definition, v.Request.Namespace)
	}
	p, kept := j.pages.Use(key, share, cache.Idle, func() *page {
		return &page{record: Record{Evaluation: Evaluation{Definition: v.Definition}}, kept: true}
	})
	if !kept {
		return &page{}
	}
	return p
}

func (j *journal) sweep() { j.pages.Sweep() }

// retain drops the pages of every metric but these, and of unknown ones, which may be known now.
func (j *journal) retain(definitions []*config.Definition) {
	digests := make(map[string]bool, len(definitions))
	for _, d := range definitions {
		digests[d.Digest] = true
	}
	j.pages.Retain(func(p *page) bool {
		p.mu.Lock()
		defer p.mu.Unlock()
		return p.record.Definition != nil && digests[p.record.Definition.Digest]
	})
}

func (j *journal) records() []Record {
	var records []Record
	for _, p := range j.pages.Values() {
		p.mu.Lock()
		if len(p.record.History) > 0 {
			records = append(records, Record{p.record.Evaluation, slices.Clone(p.record.History)})
		}
		p.mu.Unlock()
	}
	return records
}

// unknown returns the page's NotConfigured error. Only the first poll pays for explain, which
// searches the whole catalog for a near name.
func (p *page) unknown(explain func() *backends.Error) *backends.Error {
	p.mu.Lock()
	last := p.record.Evaluation
	p.mu.Unlock()
	if last.Reason() == backends.NotConfigured {
		return last.Err
	}
	return explain()
}

// failingSince returns when the run of failures that v belongs to began.
func (p *page) failingSince(v Evaluation) time.Time {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case v.Err == nil:
		return time.Time{}
	case p.record.Err != nil:
		return p.record.FailingSince
	}
	return v.AskedAt
}

func (p *page) write(v Evaluation) {
	if !p.kept {
		return
	}
	point := Point{Time: v.AskedAt, Reason: v.Reason()}
	if value, ok := v.Value(); ok && v.Err == nil {
		point.Value = value.Number
	}

	p.mu.Lock()
	history := p.record.History
	changed := p.record.Reason() != v.Reason() || p.record.Fallback != v.Fallback
	if changed || len(history) == 0 || point.Time.Sub(history[len(history)-1].Time) >= historyStep {
		if len(history) == maxHistory {
			history = slices.Delete(history, 0, 1)
		}
		history = append(history, point)
	}
	p.record = Record{brief(v), history}
	p.mu.Unlock()

	if changed {
		logChange(v)
	}
}

// brief lets go of a large reading, which only the cache has a budget for.
func brief(v Evaluation) Evaluation {
	if len(v.Values) > 1 {
		value, _ := v.Value()
		v.Values = []verdict.Value{value}
	}
	if v.Result == nil {
		return v
	}
	if reading := v.Result.Reading; v.Series > MaxSeries || v.Definition.ObjectLabel != "" {
		reading.Series, reading.ByObject, reading.Proof = slices.Clone(reading.Series[:min(MaxSeries, v.Series)]), nil, nil
		v.Result = &pool.Result{Reading: reading, Err: v.Result.Err, FetchedAt: v.Result.FetchedAt}
	}
	return v
}

func logChange(v Evaluation) {
	request := v.Request
	log := klog.Background().WithValues("metric", request.Metric, "namespace", request.Namespace, "selector", Text(request.Selector))
	if request.Resource != "" {
		log = log.WithValues("resource", request.Resource, "object", request.Name+Text(request.Objects))
	}
	switch {
	case v.Err == nil:
		log.Info("Metric is served again")
	case v.Fallback == Lifting:
		log.Info("Metric is failing, and its fallback is served", "cause", v.Err.Error())
	default:
		log.Info("Metric is failing", "cause", v.Err.Error())
	}
}
