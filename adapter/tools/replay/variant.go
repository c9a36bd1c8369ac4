package replay

import (
	"slices"
	"time"

	"github.com/plumbline/plumbline/adapter"
	"github.com/plumbline/plumbline/adapter/autoscaler"
	"github.com/plumbline/plumbline/backends"
)

// variant is one way to scale a workload, and the sizes that it gives. The workload's pods are taken
// to be ready by the next sync.
type variant struct {
	name        string
	controller  *autoscaler.Controller
	least, most int32
	// readers and pollers have an entry for each source.
	readers []autoscaler.Reader
	pollers []adapter.Poller
	// unchecked is true if it gets the bare query's values.
	unchecked bool

	// started is false until the workload's size is known. It then had the initial size all along.
	started bool
	initial int32
	// size is the present one, and previous that before the last sync.
	size, previous int32

	syncs []sync
	// answers has those of each source at each step. Only the main variant keeps them.
	answers [][]answer
}

// sync is the outcome of one step.
type sync struct {
	replicas int32
	// asked is the most that any metric asked for.
	asked int32
	// heldFor is why the size was kept, if a failure did that.
	heldFor *backends.Error
}

func (s *simulation) newVariant(name string, hpa *autoscaler.HPA) *variant {
	v := &variant{
		name: name, controller: autoscaler.NewController(hpa, s.options.DownscaleStabilization),
		least: autoscaler.MinReplicas(hpa), most: hpa.Spec.MaxReplicas,
		pollers: make([]adapter.Poller, len(s.sources)),
	}
	for _, source := range s.sources {
		v.readers = append(v.readers, autoscaler.NewReader(hpa, source.metric, s.options.Tolerance, autoscaler.Size{}))
	}
	if s.options.Replicas != nil {
		v.start(*s.options.Replicas)
	}
	return v
}

// start sets the workload's size, unless that is known already.
func (v *variant) start(size int32) {
	if v.started {
		return
	}
	v.started, v.initial, v.size, v.previous = true, size, size, size
	for i := range v.syncs {
		v.syncs[i].replicas = size
	}
}

func (v *variant) sync(at time.Time, sources []*source) {
	answers, asked, failure := v.poll(sources)
	if !v.started && !v.unchecked && len(asked) > 0 {
		v.start(min(max(slices.Max(asked), v.least), v.most))
		answers, asked, failure = v.poll(sources)
	}
	outcome, held := sync{}, true
	if v.started {
		outcome.replicas, held = v.controller.Sync(at, v.size, asked, failure != nil)
		v.previous, v.size = v.size, outcome.replicas
	}
	if held {
		outcome.heldFor = failure
	}
	if len(asked) > 0 {
		outcome.asked = slices.Max(asked)
	}
	v.syncs = append(v.syncs, outcome)
	for i := range v.answers {
		v.answers[i] = append(v.answers[i], answers[i])
	}
}

// poll returns each metric's answer, the sizes that those with a value ask for, and the first failure.
func (v *variant) poll(sources []*source) (answers []answer, asked []int32, failure *backends.Error) {
	for i, source := range sources {
		a := source.answer(v, i)
		if answers = append(answers, a); a.err == nil {
			asked = append(asked, a.asks)
		} else if failure == nil {
			failure = a.err
		}
	}
	return answers, asked, failure
}
