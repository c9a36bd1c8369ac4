package replay

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/plumbline/plumbline/adapter/internal/plot"
	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/backends/message"
)

// maxDips is how many a report for people lists.
const maxDips = 5

// view is what the terminal and the page both show of one HPA.
type view struct {
	Title, Subtitle, Error string
	// Charts has one for each metric, and then that of the replicas.
	Charts []plot.Chart
	// Table has a header, and then a row for each variant.
	Table [][]string
	Holds []entry
	// BareQuery says what the checks did, and Dips where.
	BareQuery    string
	Dips         []entry
	Alternatives []alternativeView
	Notes        []string
}

// entry is a line with an explanation under it, if there is one.
type entry struct{ Line, Detail string }

type alternativeView struct {
	// Advice is empty unless the change is suggested.
	Advice, Effect string
	Chart          plot.Chart
}

func (r *Report) heading() string {
	return fmt.Sprintf("%s to %s, with a sync every %s",
		r.span.Start.Format("2006-01-02 15:04"), r.span.End.Format("2006-01-02 15:04 MST"), backends.Duration(r.span.Step))
}

func (r *result) view() view {
	v := view{
		Title: r.Namespace + "/" + r.Name, Error: r.Error, Notes: r.Notes,
		Subtitle: fmt.Sprintf("%s, %d to %d replicas", r.Workload, r.MinReplicas, r.MaxReplicas),
	}
	if r.Summary == nil {
		return v
	}
	t := r.Steps
	for _, history := range t.metrics {
		v.Charts = append(v.Charts, t.metricChart(history))
	}
	v.Charts = append(v.Charts, t.replicaChart())
	v.Table = [][]string{
		{"", "Replica-hours", "Peak", "At maximum", "Short of load", "Turns", "Held"},
		r.Summary.row("as configured"), r.Bare.Summary.row("bare query"),
	}
	for _, a := range slices.Concat(r.Targets, r.Suggestions) {
		v.Table = append(v.Table, a.Summary.row(a.Change))
		chart := t.chart("Replicas with "+a.Change, t.sizes(a.Change, plot.Main, a.syncs), t.sizes("as configured", plot.Reference, t.main))
		v.Alternatives = append(v.Alternatives, alternativeView{a.Advice, a.Summary.against(*r.Summary), chart})
	}
	for _, reason := range slices.Sorted(maps.Keys(r.Summary.Held)) {
		first := slices.IndexFunc(t.main, func(s sync) bool { return s.heldFor != nil && s.heldFor.Reason == reason })
		v.Holds = append(v.Holds, entry{
			fmt.Sprintf("%s for %s, first at %s", reason, r.Summary.Held[reason], clock(t.span.Time(first))), t.main[first].heldFor.Error(),
		})
	}
	v.BareQuery, v.Dips = r.Bare.view(v.Holds)
	return v
}

// view explains a dip unless the list of holds has done so.
func (b *bareQuery) view(holds []entry) (finding string, dips []entry) {
	if len(b.Dips) == 0 {
		return "An adapter with no checks would never have made the workload smaller, so the checks cost nothing.", nil
	}
	finding = fmt.Sprintf("An adapter with no checks would have made the workload smaller %s. Keeping its size cost %s replica-hours.",
		times(len(b.Dips)), amount(b.HoldReplicaHours))
	largest := slices.SortedStableFunc(slices.Values(b.Dips), func(x, y dip) int { return cmp.Compare(y.ReplicaHours, x.ReplicaHours) })
	if len(largest) > maxDips {
		largest, finding = largest[:maxDips], fmt.Sprintf("%s These %d cost most; -o json has all.", finding, maxDips)
	}
	slices.SortFunc(largest, func(x, y dip) int { return x.From.Compare(y.From) })
	for _, d := range largest {
		e := entry{Line: fmt.Sprintf("%s, for %s: %d in place of %s", clock(d.From), seconds(d.To.Sub(d.From).Seconds()),
			d.BareReplicas, message.Count(int(d.Replicas), "replica"))}
		if d.Reason != "" {
			e.Line += " (" + string(d.Reason) + ")"
		}
		if !slices.ContainsFunc(slices.Concat(holds, dips), func(shown entry) bool { return shown.Detail == d.Message }) {
			e.Detail = d.Message
		}
		dips = append(dips, e)
	}
	return finding, dips
}

func (s summary) row(name string) []string {
	var held seconds
	for _, time := range s.Held {
		held += time
	}
	return []string{name, amount(s.ReplicaHours), fmt.Sprint(s.PeakReplicas), s.AtMaximum.String(), s.Short.String(), fmt.Sprint(s.DirectionChanges), held.String()}
}

func (s summary) against(before summary) string {
	return fmt.Sprintf("Replica-hours: %s → %s. Short of load: %s → %s. Turns: %d → %d.",
		amount(before.ReplicaHours), amount(s.ReplicaHours), before.Short, s.Short, before.DirectionChanges, s.DirectionChanges)
}

// String gives at most two units, such as 3h20m.
func (s seconds) String() string {
	d := time.Duration(float64(s) * float64(time.Second))
	switch {
	case d >= 24*time.Hour:
		d = d.Round(time.Hour)
	case d >= time.Hour:
		d = d.Round(time.Minute)
	case d >= time.Second:
		d = d.Round(time.Second)
	}
	return backends.Duration(d).String()
}

// amount gives three digits or more.
func amount(hours float64) string {
	if hours >= 100 {
		return strconv.FormatFloat(hours, 'f', 0, 64)
	}
	return strconv.FormatFloat(hours, 'g', 3, 64)
}

func times(count int) string {
	if count == 1 {
		return "once"
	}
	return message.Count(count, "time")
}

func clock(at time.Time) string { return at.Format("Jan 2 15:04:05") }
