package verdict

import (
	"maps"
	"slices"

	"github.com/plumbline/plumbline/adapter/autoscaler"
	"github.com/plumbline/plumbline/backends"
)

// Until it is settled, a period of a value that grows is only a lower bound. So a rise counts at once,
// and a fall once it is settled.

// candidate is one period's values, by object. A metric without objects has them under "".
type candidate struct {
	values map[string][]Value
	// complete is true if each input has a datapoint for the period. It may still be filling.
	complete bool
	// before is the share of its value that the period had a period ago. It is 1 if nothing was added.
	before map[string]float64
}

// weighUnsettled chooses between the verdict on a settled period and the periods after it.
func (c Case) weighUnsettled(settled Verdict, end int64) Verdict {
	// An object that merely lacks the settled period may have later ones. Any other fault stands.
	faulty := map[string]bool{}
	for _, o := range settled.Omitted {
		faulty[o.Object] = o.Err.Reason != backends.NoData
	}
	if settled.Err != nil && len(settled.Omitted) == 0 {
		return settled
	}
	candidates := append(c.candidatesAfter(end), c.newCandidate(end, settled.Values))
	base := candidates[len(candidates)-1].values
	for _, later := range candidates[:len(candidates)-1] {
		for object := range later.values {
			if faulty[object] {
				delete(later.values, object)
			} else if base[object] == nil {
				c.doubtUnsettled(later.values, object)
			}
		}
	}
	v := c.choose(candidates)
	if len(v.Values) == 0 {
		return settled
	}
	v.Omitted = slices.DeleteFunc(settled.Omitted, func(o Omission) bool {
		return slices.ContainsFunc(candidates, func(k candidate) bool { return k.values[o.Object] != nil })
	})
	return v
}

// withoutSettled judges a metric that has no settled period to serve, because some input has only just
// begun or resumed. Any other input must have a later period too, or be proved empty.
func (c Case) withoutSettled(missing *backends.Error) Verdict {
	inputs := c.valueInputs()
	var candidates []candidate
	for _, end := range c.endsAfter(c.settled()) {
		if !slices.ContainsFunc(inputs, func(in backends.Input) bool { return !c.has(in, end) && !c.provedEmpty(in) }) {
			k := c.judgeUnsettled(end)
			for object := range k.values {
				c.doubtUnsettled(k.values, object)
			}
			candidates = append(candidates, k)
		}
	}
	if v := c.choose(candidates); len(v.Values) > 0 {
		return v
	}
	return Verdict{Err: missing}
}

func (c Case) provedEmpty(in backends.Input) bool {
	_, mayBeIdle := c.explainEmpty(in)
	return mayBeIdle && c.zeroIfOf(in) != nil && c.refuteEmpty(in) == ""
}

// doubtUnsettled marks values that no settled period stands behind. A 0 among them says nothing.
func (c Case) doubtUnsettled(values map[string][]Value, object string) {
	if Total(values[object]).Number == 0 {
		delete(values, object)
		return
	}
	for i := range values[object] {
		if len(c.Readers) > 0 {
			values[object][i].Doubts = []Doubt{newDoubt(NotSettled, backends.PartialResult, "this passes once its first period has settled",
				"the metric has only periods that may still be filling")}
		}
	}
}

// endsAfter lists the periods that have ended after one, the newest first.
func (c Case) endsAfter(end int64) (ends []int64) {
	for later := c.Reading.AsOf.Truncate(c.Reading.Periods.Length).Unix(); later > end; later -= c.periodSeconds() {
		ends = append(ends, later)
	}
	return ends
}

func (c Case) candidatesAfter(end int64) (candidates []candidate) {
	for _, later := range c.endsAfter(end) {
		candidates = append(candidates, c.judgeUnsettled(later))
	}
	return candidates
}

// judgeUnsettled gives no value where the period has none to serve. It proves no zero, and raises no
// error: a value below min may yet fill, and a lasting fault shows once it has settled.
func (c Case) judgeUnsettled(end int64) candidate {
	var values []Value
	if slices.ContainsFunc(c.valueInputs(), func(in backends.Input) bool { return c.has(in, end) }) {
		if p := c.periodAt(end); len(p.series) > 0 {
			values = c.judgePeriod(p).Values
		}
	}
	return c.newCandidate(end, values)
}

func (c Case) newCandidate(end int64, values []Value) candidate {
	periods := c.Reading.Periods
	k := candidate{values: map[string][]Value{}, complete: true, before: map[string]float64{}}
	for _, value := range values {
		k.values[value.Object] = append(k.values[value.Object], value)
	}
	reported := false
	for _, in := range c.valueInputs() {
		// A count that its zeroIf metric is ahead of is either 0 or late. Only a comparison can tell.
		seen := c.has(in, end) || (periods.Compared && c.zeroIfMetricHas(in, end))
		k.complete, reported = k.complete && (seen || !c.isLive(in) || c.keywordApplies(in)), reported || seen
	}
	k.complete = k.complete && reported

	total, added := map[string]float64{}, map[string]float64{}
	for _, r := range periods.Results {
		point, _ := r.Points.At(end)
		object := r.Labels.Get(c.Definition.ObjectLabel)
		total[object], added[object] = total[object]+point.Value, added[object]+point.Added
	}
	for object := range k.values {
		if k.before[object] = 1; added[object] > 0 && total[object] > 0 {
			k.before[object] = 1 - added[object]/total[object]
		}
	}
	return k
}

// choose serves the newest value. If that would lower a workload, or no HPA is known, it serves the
// highest of the candidates, but no more than keeps the present size: an old peak must not raise a
// workload twice.
func (c Case) choose(candidates []candidate) Verdict {
	objects := map[string]bool{}
	for _, k := range candidates {
		for object := range k.values {
			objects[object] = true
		}
	}
	if len(objects) == 0 {
		return Verdict{}
	}
	var newest, highest []Value
	for _, object := range slices.Sorted(maps.Keys(objects)) {
		n, h := newestAndHighest(candidates, object)
		newest, highest = append(newest, n...), append(highest, h...)
	}
	if len(c.Readers) == 0 {
		return Verdict{Values: highest}
	}
	now, peak, keeps := c.seenByHPA(newest).Number, c.seenByHPA(highest).Number, 0.0
	for _, reader := range c.Readers {
		if c.only(reader).mayLower(now) {
			keeps = max(keeps, reader.Keeps())
		}
	}
	switch {
	case now >= keeps:
		return Verdict{Values: newest}
	case peak <= keeps:
		return Verdict{Values: highest}
	}
	highest = slices.Clone(highest)
	for i, value := range highest {
		highest[i].Number = value.Number / peak * keeps
	}
	return Verdict{Values: highest, Warnings: []string{"the value has fallen, but that is not settled yet, so what keeps the workload's size is served"}}
}

func (c Case) only(reader autoscaler.Reader) Case {
	c.Readers = []autoscaler.Reader{reader}
	return c
}

// newestAndHighest returns two of an object's values. The newest is that of the newest complete period,
// unless a later one is higher already.
//
// Where part of each period always comes late, that would never show the whole load. So an earlier period
// counts as new too if it has just grown, from no more than the later ones have now.
func newestAndHighest(candidates []candidate, object string) (newest, highest []Value) {
	var level, peak float64
	pastComplete := false
	for _, k := range candidates {
		if values := k.values[object]; values != nil {
			number := Total(values).Number
			const rounding = 1e-9
			justGrew := k.before[object] < 1 && number*(k.before[object]-rounding) <= level
			if (!pastComplete || justGrew) && (newest == nil || number > level) {
				newest, level = values, number
			}
			if highest == nil || number > peak {
				highest, peak = values, number
			}
		}
		pastComplete = pastComplete || k.complete
	}
	if newest == nil {
		// The count is absent where its zeroIf metric is not.
		newest = []Value{{Object: object, Time: highest[0].Time}}
	}
	return newest, highest
}
