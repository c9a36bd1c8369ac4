package adapter

import (
	"slices"
	"time"

	"github.com/plumbline/plumbline/adapter/internal/cache"
	"github.com/plumbline/plumbline/backends/expiring"
)

const (
	// peakWindow is the HPA's default stabilization window, over which it follows the highest value.
	peakWindow = 5 * time.Minute
	// peakStep merges the values of eager callers.
	peakStep = 10 * time.Second
)

// peaks know the highest value that each request was served lately. Where the adapter may not list
// HPAs, that is all it knows of a workload's size.
type peaks struct {
	// Each list falls from its oldest value to its newest.
	falling *expiring.Table[[]servedValue]
}

type servedValue struct {
	at     time.Time
	number float64
}

func newPeaks() peaks { return peaks{expiring.NewTable[[]servedValue](cache.MaxEntries, nil)} }

// highest looks back from the last value served, since a workload keeps its size during errors.
func (p peaks) highest(v *Evaluation) *float64 {
	key := v.Request.key() + v.Definition.Digest
	p.falling.Extend(key, cache.Idle)
	if values, found := p.falling.Get(key); found {
		return &values[0].number
	}
	return nil
}

func (p peaks) add(v *Evaluation, number float64) {
	key := v.Request.key() + v.Definition.Digest
	earlier, _ := p.falling.Get(key)
	values := slices.DeleteFunc(slices.Clone(earlier), func(s servedValue) bool { return s.number <= number || v.AskedAt.Sub(s.at) > peakWindow })
	if len(values) == 0 || v.AskedAt.Sub(values[len(values)-1].at) >= peakStep {
		values = append(values, servedValue{v.AskedAt, number})
	}
	p.falling.Set(key, cache.ShareOf(v.Definition, v.Request.Namespace), cache.Idle, values)
}
