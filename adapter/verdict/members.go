package verdict

import (
	"cmp"
	"slices"

	"github.com/plumbline/plumbline/adapter/autoscaler"
	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/backends/message"
)

// The series that a search finds are its members. Nothing marks the end of one, so a member that has
// reported steadily and then stops is taken for silent, until [backends.MemberSpans] gives it up.

// doubtSilentMembers makes lower bounds of the values whose searches lack too much in a settled period.
func (c Case) doubtSilentMembers(v Verdict, end int64) Verdict {
	for _, in := range c.valueInputs() {
		// A zeroIf that holds proves a member idle, as it would the whole search.
		if len(in.Periods.Members) == 0 || (c.zeroIfOf(in) != nil && c.refuteEmpty(in) == "") {
			continue
		}
		byObject := map[string][]backends.Timeline{}
		for _, m := range in.Periods.Members {
			object := m.Labels.Get(c.Definition.ObjectLabel)
			byObject[object] = append(byObject[object], m)
		}
		doubts := map[string][]Doubt{}
		for object, members := range byObject {
			doubts[object] = c.silentMembers(in, members, end)
		}
		for i, value := range v.Values {
			v.Values[i].Doubts = mergeDoubts(value.Doubts, doubts[value.Object])
		}
	}
	if len(v.Values) == 0 {
		return v
	}
	// "At least 0" says nothing.
	if total := Total(v.Values); total.Number == 0 && total.AtLeast() {
		return Verdict{Err: total.Doubts[0].asError(), Withheld: true, Doubts: total.Doubts}
	}
	return v
}

// silentMembers returns a doubt if the silent members had too much of the load when they stopped. Members
// that began about when the first of them stopped are taken to replace them.
func (c Case) silentMembers(in backends.Input, members []backends.Timeline, end int64) []Doubt {
	load, count := map[int64]float64{}, map[int64]int32{}
	for _, m := range members {
		for _, p := range m.Points {
			load[p.End] += max(p.Value, 0)
			count[p.End]++
		}
	}
	greatestShare := func(points backends.Points) (share float64) {
		for _, p := range points {
			if p.Value > 0 {
				share = max(share, p.Value/load[p.End])
			}
		}
		return share
	}

	var names []string
	missing, firstStop, arePods := 0.0, end, c.matchesWorkload(count, end)
	for _, m := range members {
		points := m.Points.UpTo(end)
		last := points.Newest().End
		// A pod that the HPA has removed leaves its load to the others.
		if !c.isSilent(in, points, end) || (arePods && !c.tooLittle(load[last+c.periodSeconds()]/load[last])) {
			continue
		}
		// The last period may have been cut short.
		missing, firstStop = missing+greatestShare(points[:2]), min(firstStop, last)
		names = append(names, m.Labels[0].Value)
	}
	if len(names) == 0 {
		return nil
	}
	steady, silent := backends.MemberSpans(c.Reading.Periods.Length)
	var successors, theirShare, theirLoad float64
	for _, m := range members {
		if points := m.Points.UpTo(end); points.Newest().End == end && len(points.UpTo(firstStop-int64(steady.Seconds())/3)) == 0 {
			peak := slices.MaxFunc(points, func(a, b backends.Point) int { return cmp.Compare(a.Value, b.Value) })
			successors, theirShare, theirLoad = successors+1, theirShare+greatestShare(points), theirLoad+peak.Value
		}
	}
	// A share of what is left is large however much is lost. So it counts only as far as the successors
	// are as many as the silent members; fewer must show the load itself.
	loadBefore := cmp.Or(load[firstStop-c.periodSeconds()], load[firstStop])
	replaced := max(theirShare*min(successors/float64(len(names)), 1), theirLoad/loadBefore)
	if !c.tooLittle(max(1-missing+replaced, 0)) {
		return nil
	}
	return []Doubt{newDoubt(SeriesSilent, backends.PartialResult,
		"check their publisher; raise delay if they are late, or set a zeroIf metric if they are idle; if they are gone for good, this passes in "+backends.Duration(silent).String(),
		"%d of %d series of %s have stopped, such as %s", len(names), len(names)+int(count[end]), message.Clip(in.Name, 160), message.Clip(slices.Min(names), 60))}
}

// isSilent reports whether a member lacks a period, and has lately stopped at a value above 0.
func (c Case) isSilent(in backends.Input, points backends.Points, end int64) bool {
	_, silent := backends.MemberSpans(c.Reading.Periods.Length)
	last := points.Newest()
	if last.End == end || last.Value <= 0 || end-last.End > int64(silent.Seconds()) || !c.wasSteady(points, in.Periods.Counts) {
		return false
	}
	// Where each member is a result of its own, its last value may still be part of the answer.
	return len(c.valueInputs()) > 1 || !slices.ContainsFunc(c.Reading.Periods.Results, func(r backends.Timeline) bool {
		return r.Points.UpTo(end).Newest().End == last.End && c.carriesOver(r, last.End, end, in)
	})
}

// wasSteady reports whether a member has had every period for long enough. Many counts are published
// only when they are not 0, so a single gap shows that the absence of a count means nothing.
func (c Case) wasSteady(points backends.Points, counts bool) bool {
	steady, _ := backends.MemberSpans(c.Reading.Periods.Length)
	run := int(steady / c.Reading.Periods.Length)
	if counts {
		run = max(run, len(points))
	}
	for ; len(points) >= run; points = points[1:] {
		if points[0].End-points[run-1].End == int64(run-1)*c.periodSeconds() {
			return true
		}
	}
	return false
}

// matchesWorkload reports whether some period since end has one member for each pod of a workload.
func (c Case) matchesWorkload(count map[int64]int32, end int64) bool {
	return slices.ContainsFunc(c.Readers, func(r autoscaler.Reader) bool {
		return slices.ContainsFunc(append(c.endsAfter(end), end), func(e int64) bool { return count[e] > 0 && count[e] == r.Replicas })
	})
}
